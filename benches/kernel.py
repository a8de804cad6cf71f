"""The effective potential's kernel beside jax.jit autodiff and SymPy with Numba, all in f64 and on all cores."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
import sympy
from common import EXAMPLES, ROOT, fastest, figure, print_table
from problems import OPINION, PHI4_CHAIN, RING, ROTATED_WELLS, Problem

jax.config.update("jax_enable_x64", True)


@dataclass
class Timing:
    ready: float
    call: float
    values: np.ndarray


def build_ours() -> str:
    command = ["cargo", "build", "--release", "--bench", "kernel", "--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    built = (json.loads(line) for line in lines)
    return next(item["executable"] for item in built if item.get("target", {}).get("kind") == ["bench"])


def time_ours(program: str, problem: Problem, points: np.ndarray) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "points.npy"
        np.save(table, points)
        output = subprocess.check_output([program, EXAMPLES / f"{problem.name}.soc", table])
    return Timing(**json.loads(output))


def time_jax(problem: Problem, points: np.ndarray) -> Timing:
    """The best of two ways to take the Laplacian and two layouts of the points, for each figure by itself."""

    def by_hessian(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        slope, along = jax.linearize(jax.grad(problem.energy), x)
        return slope, jnp.trace(jax.vmap(along)(jnp.eye(problem.dim)))

    def by_directions(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        def twice(way: jax.Array) -> tuple[jax.Array, jax.Array]:
            return jax.jvp(lambda y: jax.jvp(problem.energy, (y,), (way,))[1], (x,), (way,))

        slope, bends = jax.vmap(twice)(jnp.eye(problem.dim))
        return slope, bends.sum()

    def trial(derivatives: Callable[[jax.Array], tuple[jax.Array, jax.Array]], axis: int) -> Timing:
        def potential(x: jax.Array) -> jax.Array:
            slope, laplacian = derivatives(x)
            return problem.beta**2 * (slope @ slope + 2 * problem.cost(x)) - problem.beta * laplacian

        # The Hessians of a whole batch would leave the cache, so it is also taken in pieces.
        pieces = points.reshape(-1, min(len(points), 1024), problem.dim)
        batch = jnp.asarray(pieces.transpose(0, 2, 1) if axis else points)
        whole = jax.vmap(potential, in_axes=axis)
        start = time.perf_counter()
        kernel = jax.jit((lambda x: jax.lax.map(whole, x).ravel()) if axis else whole).lower(batch).compile()
        ready = time.perf_counter() - start
        return Timing(ready, fastest(lambda: kernel(batch).block_until_ready()), np.asarray(kernel(batch)))

    trials = [trial(derivatives, axis) for derivatives in (by_hessian, by_directions) for axis in (0, 1)]
    return Timing(min(it.ready for it in trials), min(it.call for it in trials), trials[-1].values)


def time_numba(problem: Problem, points: np.ndarray) -> Timing:
    """Common subexpressions are shared, and the loop runs over points laid out by coordinate, so it vectorises."""
    start = time.perf_counter()
    x = np.array(sympy.symbols(f"x:{problem.dim}"))
    energy = problem.energy(x)
    slopes = [energy.diff(coordinate) for coordinate in x]
    laplacian = sum(slope.diff(coordinate) for slope, coordinate in zip(slopes, x, strict=True))
    potential = problem.beta**2 * (sum(slope**2 for slope in slopes) + 2 * problem.cost(x)) - problem.beta * laplacian
    shared, [result] = sympy.cse(potential)
    lines = [f"{symbol} = x[{index}, p]" for index, symbol in enumerate(x)]
    lines += [f"{name} = {sympy.pycode(value)}" for name, value in [*shared, ("out[p]", result)]]
    scope: dict[str, Any] = {"prange": numba.prange}
    exec("\n        ".join(["def loop(x, out):\n    for p in prange(len(out)):", *lines]), scope)
    kernel = numba.njit("void(f8[:, ::1], f8[::1])", parallel=True, fastmath=True)(scope["loop"])
    ready = time.perf_counter() - start
    batch, values = np.ascontiguousarray(points.T), np.empty(len(points))
    return Timing(ready, fastest(lambda: kernel(batch, values)), values)


def rows(program: str, count: int) -> Iterator[list[str]]:
    # The first use of each peer loads its compiler, which is not counted.
    for time_peer in (time_jax, time_numba):
        time_peer(Problem("line", 1, 1.0, lambda x: x[0] ** 4, lambda x: x[0]), np.ones((8, 1)))
    for problem in (RING, OPINION, ROTATED_WELLS, PHI4_CHAIN):
        points = np.random.default_rng(0).normal(size=(count, problem.dim))
        ours, peers = time_ours(program, problem, points), [time_jax(problem, points), time_numba(problem, points)]
        for peer in peers:
            np.testing.assert_allclose(peer.values[: len(ours.values)], ours.values, rtol=1e-9, atol=1e-9)
        calls = [f"{figure(peer.call / count * 1e9)} ({figure(peer.call / ours.call)}×)" for peer in peers]
        readies = [f"{figure(peer.ready * 1e3)} ({figure(peer.ready / ours.ready)}×)" for peer in peers]
        yield [problem.name, figure(ours.call / count * 1e9), *calls, figure(ours.ready * 1e3), *readies]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=2**17, help="points in a batch, a multiple of 1,024")
    count = parser.parse_args().points
    names = ["socc", "JAX", "SymPy + Numba"]
    header = ["Problem", *(f"{name}, ns a point" for name in names), *(f"{name}, ms to compile" for name in names)]
    print_table(
        f"The potential at {count:,} points; in brackets, the time over socc's", header, rows(build_ours(), count)
    )


if __name__ == "__main__":
    main()
