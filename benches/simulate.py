"""`socc simulate` beside a jitted JAX loop with the same control: steps of the Euler chain a second, in float64.

JAX gets every advantage: its control is tabulated for each step beforehand, compilation is not timed, and it runs
with the best of its random generators and on one device or one for each core. socc is timed as a whole command.
"""

import runpy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from common import EXAMPLES, THREADS, fastest, figure, print_table, socc

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", THREADS)

Array = Any
# What the control needs at each step, and the control given that and the states.
Control = tuple[Any, Callable[[Any, Array], Array]]


@dataclass
class Case:
    name: str
    kind: str
    paths: int
    dt: float
    start: Array
    energy: Callable[[Array], Array]
    running: Callable[[Array], Array]
    terminal: Callable[[Array], Array]
    control: Callable[[Any, Array], Control]


def linear_control(module: Any, times: Array) -> Control:
    gains = np.stack([module.control(np.eye(module.DIM), t) for t in times])
    return gains, lambda gain, x: x @ gain


def separable_control(module: Any, times: Array) -> Control:
    """Linear interpolation, which is cheaper and coarser than socc's."""
    nodes, step = np.linspace(-3, 3, 1201, retstep=True)
    tables = np.stack([module.control(np.tile(nodes[:, None], module.DIM), t).T.ravel() for t in times])

    def control(table: Array, x: Array) -> Array:
        place = jnp.clip((x - nodes[0]) / step, 0, len(nodes) - 2)
        cell = place.astype(jnp.int32)
        at = cell + len(nodes) * jnp.arange(module.DIM, dtype=jnp.int32)
        left, right = (table.at[index].get(mode="promise_in_bounds") for index in (at, at + 1))
        return left + (place - cell) * (right - left)

    return tables, control


KAPPA, NU = np.where(np.arange(10) < 3, 5.0, 1.0), np.where(np.arange(10) < 3, 5.0, 3.0)
CASES = [
    Case(
        name="quadratic_isotropic",
        kind="linear, 20 coordinates",
        paths=8192,
        dt=0.02,
        start=0.7 * np.cos(np.arange(1, 21)),
        energy=lambda x: (x**2).sum(-1) / 2,
        running=lambda x: (x**2).sum(-1),
        terminal=lambda x: (x**2).sum(-1) / 2,
        control=linear_control,
    ),
    Case(
        name="double_well",
        kind="tables, 10 coordinates",
        paths=8192,
        dt=0.01,
        start=np.zeros(10),
        energy=lambda x: (KAPPA * (x**2 - 1) ** 2).sum(-1),
        running=lambda x: (NU * (x**2 - 1) ** 2).sum(-1),
        terminal=lambda x: 0 * x[:, 0],
        control=separable_control,
    ),
    Case(
        name="rare_crossing",
        kind="table, 1 coordinate",
        paths=262144,
        dt=0.01,
        start=np.array([-1.0]),
        energy=lambda x: (5 * (x**2 - 1) ** 2).sum(-1),
        running=lambda x: 0 * x[:, 0],
        terminal=lambda x: (3 * (x - 1) ** 2).sum(-1),
        control=separable_control,
    ),
]


def exported(case: Case, folder: str) -> Any:
    socc("solve", EXAMPLES / f"{case.name}.soc", cwd=folder)
    written, _ = socc("export", f"{case.name}.sol", "--to", "python", cwd=folder)
    return SimpleNamespace(**runpy.run_path(f"{folder}/{written['export']}"))


def time_jax(case: Case, module: Any, control: Control, generator: str, devices: int) -> tuple[float, float]:
    """The seconds of a compiled run, and the mean cost."""
    schedule, steer = control
    spread = np.sqrt(case.dt / module.BETA)

    def step(carry: tuple[Array, ...], given: tuple[Any, Array]) -> tuple[tuple[Array, ...], None]:
        (x, cost, martingale), (now, key) = carry, given
        u, noise = steer(now, x), spread * jax.random.normal(key, x.shape)
        force = -jax.grad(lambda y: case.energy(y).sum())(x)
        cost += (case.running(x) + (u**2).sum(-1) / 2) * case.dt
        return (x + (force + u) * case.dt + noise, cost, martingale + (u * noise).sum(-1)), None

    def run(key: Array, schedule: Array) -> Array:
        x = jnp.tile(case.start, (case.paths // devices, 1))
        keys = jax.random.split(key, len(schedule))
        (x, cost, martingale), _ = jax.lax.scan(step, (x, 0 * x[:, 0], 0 * x[:, 0]), (schedule, keys))
        return cost + martingale + case.terminal(x)

    inputs = jax.random.split(jax.random.key(0, impl=generator), devices), jnp.asarray(schedule)
    compiled = jax.pmap(run, in_axes=(0, None)).lower(*inputs).compile()
    cost = float(np.mean(compiled(*inputs)))
    return fastest(lambda: compiled(*inputs).block_until_ready()), cost


def compare(case: Case, folder: str) -> list[str]:
    module = exported(case, folder)
    times = case.dt * np.arange(round(module.T / case.dt))
    control = case.control(module, times)
    settings = [(generator, devices) for generator in ("threefry2x32", "rbg") for devices in {1, THREADS}]
    theirs, their_cost = min(time_jax(case, module, control, *setting) for setting in settings)
    flags = ("--paths", case.paths, "--dt", case.dt, "--scheme", "euler")
    runs = [socc("simulate", f"{case.name}.sol", *flags, cwd=folder) for _ in range(3)]
    ours, cost = min(seconds for _, seconds in runs), runs[0][0]["cost"]
    assert abs(cost["estimate"] - their_cost) < 6 * cost["error"] + 1e-3 * abs(their_cost), (cost, their_cost)
    millions = case.paths * len(times) / 1e6
    rates = [figure(millions / ours), figure(millions / theirs), f"{theirs / ours:.1f}×"]
    return [f"`{case.name}`", case.kind, *rates, f"{cost['estimate']:.3f}", f"{their_cost:.3f}"]


def main() -> None:
    header = ["Problem", "Control", "socc", "JAX", "Ratio", "socc's cost", "JAX's cost"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Million steps a second", header, (compare(case, folder) for case in CASES))


if __name__ == "__main__":
    main()
