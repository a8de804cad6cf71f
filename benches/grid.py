"""The grid method: `socc spectrum` beside SciPy's shift-invert `eigsh` at equal accuracy, and whole solves.

SciPy gets every advantage. It is told the region, and the order and the coarsest grid that match socc's true error.
Only assembling and solving on that one grid is timed. socc is timed as a whole command, which finds all that itself
and estimates its error. The true levels come from sinc collocation, which neither of them uses.
"""

import math
import os
import resource
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

# ARPACK and SuperLU make many small calls, which a threaded BLAS slows down, badly so on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from common import EXAMPLES, fastest, figure, print_table, socc
from scipy import sparse
from scipy.linalg import toeplitz
from scipy.sparse.linalg import LinearOperator, eigsh, splu

Array = Any
RADII = (7, 10, 13)
# The search stops near this many nodes. In three dimensions that is short of the accuracy, but more take minutes.
MOST_NODES = {2: 40_000, 3: 9_000}


@dataclass
class Case:
    name: str
    source: str
    count: int
    dim: int
    potential: Callable[..., Array]
    # Half the side of the box, which of its nodes matter, and the nodes a side that give the true levels.
    reach: float
    matters: Callable[..., Array]
    exact_side: int


def ring_potential(x: Array, y: Array) -> Array:
    r2 = x * x + y * y
    return 16 * r2**3 - 400 * r2**2 + 2484 * r2 + 4 * x + 100


PULLEN = "state x\nstate y\nf = (1 + x^2) * (1 + y^2) / 2"
CASES = [
    Case(
        f"Pullen-Edmonds, {count} levels", PULLEN, count, 2, lambda x, y: (1 + x * x) * (1 + y * y), reach, matters, 90
    )
    for count, reach, matters in [
        (3, 5.5, lambda x, y: (1 + x * x) * (1 + y * y) < 200),
        (30, 7.0, lambda x, y: (1 + x * x) * (1 + y * y) < 350),
    ]
] + [
    Case(
        "Ring, 2 levels",
        (EXAMPLES / "ring.soc").read_text(),
        2,
        2,
        ring_potential,
        4.1,
        lambda x, y: abs(np.hypot(x, y) - 3.5) < 0.6,
        190,
    ),
    Case(
        "Three coupled oscillators, 5 levels",
        "state x[3]\nf = (sum(x^2) + (x[1] * x[2])^2 + (x[2] * x[3])^2 + (x[3] * x[1])^2) / 2",
        5,
        3,
        lambda x, y, z: x * x + y * y + z * z + (x * y) ** 2 + (y * z) ** 2 + (z * x) ** 2,
        5.0,
        lambda x, y, z: x * x + y * y + z * z + (x * y) ** 2 + (y * z) ** 2 + (z * x) ** 2 < 150,
        44,
    ),
]

THREE_WELLS = """
state x[3]
E = sum((x^2 - 1)^2) + ((x[1] - x[2])^2 + (x[2] - x[3])^2) / 2
f = sum((x - 1)^2) / 2
g = x[1] * x[3] / 2
T = 2
start = -1
"""


def nodes(case: Case, side: int) -> tuple[list[Array], float]:
    line, step = np.linspace(-case.reach, case.reach, side, retstep=True)
    return list(np.meshgrid(*[line] * case.dim, indexing="ij")), float(step)


def true_levels(case: Case) -> Array:
    points, step = nodes(case, case.exact_side)
    away = np.arange(1, case.exact_side)
    kinetic = toeplitz(np.r_[math.pi**2 / 3, 2 * (-1.0) ** away / away**2]) / step**2
    potential: Array = np.where(
        case.matters(*points), case.potential(*points), np.minimum(case.potential(*points), 2e4)
    )

    def apply(vector: Array) -> Array:
        field = vector.reshape(potential.shape)
        curved = (np.moveaxis(np.tensordot(kinetic, field, (1, axis)), 0, axis) for axis in range(case.dim))
        return (potential * field + sum(curved)).ravel()

    return lowest(LinearOperator((potential.size,) * 2, apply, dtype=float), case.count)


def lowest(operator: Any, count: int) -> Array:
    """With levels to spare, so that none of a multiple one is missed."""
    return np.sort(eigsh(operator, count + 4, which="SA", ncv=3 * count + 40, rng=0)[0])[:count]


def matrix(case: Case, side: int, radius: int) -> Any:
    points, step = nodes(case, side)
    away = range(1, radius + 1)
    weights = [
        2 * (-1) ** k * math.comb(2 * radius, radius + k) / (k * k * math.comb(2 * radius, radius)) for k in away
    ]
    line = sparse.diags([*weights[::-1], -2 * sum(weights), *weights], range(-radius, radius + 1), (side, side))
    whole = reduce(sparse.kronsum, [line / step**2] * case.dim) + sparse.diags(case.potential(*points).ravel())
    kept = np.flatnonzero(case.matters(*points))
    return whole.tocsr()[kept][:, kept].tocsc()


def shift_invert(case: Case, side: int, radius: int, shift: float) -> Array:
    operator = matrix(case, side, radius)
    shifted = operator - shift * sparse.identity(operator.shape[0], format="csc")
    factors = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator(operator.shape, factors.solve, dtype=float)
    return np.sort(eigsh(operator, case.count, sigma=shift, OPinv=inverse, tol=1e-11, rng=0)[0])


def miss(levels: Array, truth: Array) -> float:
    return float(np.max(np.abs(levels / truth - 1)))


def coarsest(case: Case, radius: int, truth: Array, target: float) -> tuple[int, float]:
    """The side of the first grid that meets the target, or else of the last one allowed, and its error."""
    side = 24
    while np.count_nonzero(case.matters(*nodes(case, side)[0])) < 0.8 * MOST_NODES[case.dim]:
        error = miss(lowest(matrix(case, side, radius), case.count), truth)
        if error <= target:
            return side, error
        # A third of the way that the order predicts, so that no coarser grid that would do is passed over.
        side = math.ceil(side * min(max((error / target) ** (1 / (6 * radius)), 1.04), 1.2))
    return side, miss(lowest(matrix(case, side, radius), case.count), truth)


def spectra(folder: Path) -> Iterator[list[object]]:
    for case in CASES:
        (folder / "case.soc").write_text(case.source)
        command = partial(socc, "spectrum", "case.soc", "-k", case.count, cwd=folder)
        truth = true_levels(case)
        error = miss(np.array([level["estimate"] for level in command()[0]["eigenvalues"]]), truth)
        own = fastest(command, 1)
        grids = {radius: coarsest(case, radius, truth, error) for radius in RADII}
        matched = [radius for radius, (_, found) in grids.items() if found <= error]
        tried = matched or [min(grids, key=lambda radius: grids[radius][1])]
        times = {r: fastest(partial(shift_invert, case, grids[r][0], r, truth[0] - 0.5), 1) for r in tried}
        radius = min(times, key=lambda radius: times[radius])
        peer = f"order {2 * radius}, {grids[radius][0]} a side"
        ratio = ("" if matched else "over ") + figure(times[radius] / own)
        yield [case.name, figure(own), f"{error:.0e}", figure(times[radius]), f"{grids[radius][1]:.0e}", peer, ratio]


def solves(folder: Path) -> Iterator[list[object]]:
    (folder / "three_wells.soc").write_text(THREE_WELLS)
    names = ["rare_crossing", "slow_crossing", "double_well", "rotor", "ring", "muller_brown"]
    for file in [*(EXAMPLES / f"{name}.soc" for name in names), folder / "three_wells.soc"]:
        result, seconds = socc("solve", file, "-o", "case.sol", cwd=folder)
        cost, size = result["cost"], (folder / "case.sol").stat().st_size / 1e6
        yield [file.stem, figure(seconds), f"{result['relative_error']:.0e}", f"{cost['error']:.0e}", figure(size)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table("Solves", ["Problem", "Seconds", "Control error", "Cost error", "File, MB"], solves(Path(folder)))
        print(f"\nThe most memory that a solve took: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")
        header = ["Problem", "socc, s", "Error", "SciPy, s", "Error", "SciPy's grid", "SciPy / socc"]
        print_table("Lowest levels", header, spectra(Path(folder)))


if __name__ == "__main__":
    main()
