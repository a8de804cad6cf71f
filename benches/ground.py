"""Ground states by `socc solve --method neural` beside the paper's recipe and Gauss-Newton in JAX.

Every solution is judged by the variance of the residual 𝒦V over that of f, on the same points, which lie on controlled
paths from the start. A peer runs until it is as accurate as socc at its default tolerance, or out of time. socc is then
timed to the accuracy that the peer reached. socc's time is its whole process; a peer's omits imports and compiling.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from common import EXAMPLES, SOCC, figure, print_table, socc
from ground_peers import Setup, Weights, cost_rates, derivatives, gauss_newton, paper_recipe, residuals
from problems import OPINION, RING, ROTATED_WELLS, ROTATION

Solver = Callable[[Setup, float], Iterator[Weights]]

PEERS: dict[str, Solver] = {"Ritz, then relative, by Adam": paper_recipe, "Gauss-Newton in JAX": gauss_newton}
# The last one is the default.
TOLERANCES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)
STEP = 1e-4

# The peers are told which coordinates interact, and the rotation that uncouples the wells. socc is told nothing.
TRIPLES, PAIRS = np.arange(8)[:, None] + np.arange(3), np.arange(10).reshape(5, 2)
SETUPS = [
    Setup(RING, np.array([5 / 2**0.5, 0]), 5, np.eye(2), np.tile([0, 1], (96, 1)), 2.0, 4e-3, least_pull=0.0),
    Setup(OPINION, np.zeros(10), 10, np.eye(10), TRIPLES.repeat(16, 0), 1.0, 2e-2, least_pull=0.7),
    Setup(ROTATED_WELLS, np.full(10, 0.2), 6, ROTATION, PAIRS.repeat(32, 0), 1.0, 2e-2, least_pull=0.7),
]


@dataclass
class Run:
    seconds: float
    residual: float
    control: np.ndarray


class Contest:
    """One problem without its horizon, and the points on which every solution of it is judged."""

    def __init__(self, setup: Setup, folder: Path, cap: float) -> None:
        self.setup, self.folder, self.cap = setup, folder, cap
        shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
        source = (EXAMPLES / f"{setup.problem.name}.soc").read_text()
        (folder / "endless.soc").write_text(re.sub(r"(?m)^[Tg] =.*$", "", source))
        self.solve = cache(self.solve_afresh)
        options = ["--time", setup.horizon, "--paths", 512, "--frames", 16, "--dt", setup.dt, "--scheme", "euler"]
        socc("simulate", self.solve(TOLERANCES[-1])[0], *options, "--save", "paths.npy", cwd=folder)
        dim = setup.problem.dim
        self.points = jnp.asarray(np.load(folder / "paths.npy")[:, 1:, 1 : 1 + dim].reshape(-1, dim))
        self.unit = float(jax.vmap(setup.problem.cost)(self.points).var())

    def solve_afresh(self, tolerance: float) -> tuple[Path, float]:
        file = self.folder / f"{tolerance}.sol"
        options = ["--method", "neural", "--tol", tolerance, "--max-time", self.cap, "-o", file]
        return file, socc("solve", "endless.soc", *options, cwd=self.folder)[1]

    def ours(self, tolerance: float) -> Run:
        """The Laplacian comes from central differences of the control."""
        (file, seconds), (count, dim) = self.solve(tolerance), self.points.shape
        shifts = STEP * np.concatenate([np.zeros((1, dim)), np.eye(dim), -np.eye(dim)])
        np.save(self.folder / "points.npy", (shifts[:, None] + np.asarray(self.points)).reshape(-1, dim))
        table = subprocess.check_output(
            [SOCC, "eval", file, "--long-run", "--at", self.folder / "points.npy"], text=True
        )
        controls = np.loadtxt(table.splitlines()[1:], delimiter=",", usecols=range(1, dim + 1)).reshape(-1, count, dim)
        bend = np.einsum("ipi->p", controls[dim + 1 :] - controls[1 : dim + 1]) / (2 * STEP)
        rates = cost_rates(self.setup.problem, self.points, jnp.asarray(-controls[0]), bend)
        return Run(seconds, float(rates.var()) / self.unit, controls[0])

    def peer(self, solver: Solver, goal: float) -> Run:
        """Its first result that meets the goal, or else its best. The clock stops while a result is judged."""
        steps = solver(self.setup, self.cap)
        weights = jax.block_until_ready(next(steps))
        seconds, judged, best = 0.0, 0.0, (np.inf, 0.0, weights)
        while seconds < self.cap and best[0] > goal:
            start = time.perf_counter()
            weights = jax.block_until_ready(next(steps))
            seconds += time.perf_counter() - start
            if seconds > 1.02 * judged or seconds >= self.cap:
                judged, residual = seconds, float(residuals(self.setup, weights, self.points).var()) / self.unit
                best = (residual, seconds, weights) if residual < best[0] else best
        return Run(best[1], best[0], -np.asarray(derivatives(self.setup, best[2], self.points)[1]))

    def rows(self) -> Iterator[list[str]]:
        ours = cache(self.ours)
        default, name = ours(TOLERANCES[-1]), self.setup.problem.name
        yield [name, "socc", f"{default.residual:.1e}", figure(default.seconds), "", "", ""]
        for title, solver in PEERS.items():
            run = self.peer(solver, default.residual)
            equal = next((it for it in map(ours, TOLERANCES) if it.residual <= run.residual), default)
            if default.residual <= run.residual and default.seconds < equal.seconds:
                equal = default
            distance = ((run.control - default.control) ** 2).sum() / (default.control**2).sum()
            ratio = f"{figure(run.seconds / equal.seconds)}×"
            if run.residual > default.residual and self.cap > default.seconds:
                ratio += f"; over {figure(self.cap / default.seconds)}× to socc's default"
            reached = [f"{run.residual:.1e}", figure(run.seconds), f"{distance:.1e}"]
            yield [name, title, *reached, f"{figure(equal.seconds)} (at {equal.residual:.1e})", ratio]


def rows(names: list[str], cap: float) -> Iterator[list[str]]:
    for setup in SETUPS:
        if setup.problem.name in names:
            with tempfile.TemporaryDirectory() as folder:
                yield from Contest(setup, Path(folder), cap).rows()


def main() -> None:
    names = [setup.problem.name for setup in SETUPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=40, metavar="SECONDS", help="the most that one solve may take")
    parser.add_argument("--problems", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    header = ["Problem", "Solver", "Residual", "Seconds", "Control, off socc's", "socc's seconds to match", "Ratio"]
    print_table(f"Ground states, at most {arguments.cap:g} s each", header, rows(arguments.problems, arguments.cap))


if __name__ == "__main__":
    main()
