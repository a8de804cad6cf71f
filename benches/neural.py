"""The neural method on its own: the examples, growth with the size and the horizon, and ten seeds.

A true error is the distance, along optimal paths, from the control of the exact or grid method.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import EXAMPLES, figure, print_table, socc

TOLERANCES = {
    "ring": 2e-5,
    "quadratic_isotropic": 1e-6,
    "quadratic_anisotropic": 1e-6,
    "double_well": 1e-5,
    "rare_crossing": 1e-3,
    "opinion": 1e-4,
    "rotated_wells": 1e-3,
    "ring_20d": 1e-4,
    "phi4_chain": 1e-3,
    "seven_particles": 1e-2,
}
WITH_REFERENCE = ["ring", "quadratic_isotropic", "double_well", "rare_crossing"]
UNEQUAL_CHAIN = """
param N = 100
state phi[N]
let depth = [1 + sin(1.7 * i) / 2 for i in 1..N]
let bond = [1 + cos(2.3 * i) / 2 for i in 1..N - 1]
let price = [1 + sin(0.9 * i + 1) / 2 for i in 1..N]
E = sum(depth * (phi^2 - 1)^2) / 4 + sum(bond * (phi[2..N] - phi[1..N - 1])^2) / 4
f = sum(price * (phi - 1)^2) / 2
T = 4
start = -1
"""


def learn(folder: Path, file: Path, tolerance: float, *options: object) -> tuple[Any, float]:
    return socc("solve", file, "--method", "neural", "--tol", tolerance, "-o", "learned.sol", *options, cwd=folder)


def outcome(summary: Any, seconds: float) -> list[str]:
    return [f"{summary['relative_error']:.1e}" + ("" if summary["converged"] else ", not met"), figure(seconds)]


def examples(folder: Path) -> None:
    rows = (
        [name, f"{tolerance:.0e}", *outcome(*learn(folder, EXAMPLES / f"{name}.soc", tolerance))]
        for name, tolerance in TOLERANCES.items()
    )
    print_table("The examples", ["Problem", "--tol", "Control error", "Seconds"], rows)


def scale(folder: Path) -> None:
    (folder / "unequal.soc").write_text(UNEQUAL_CHAIN)
    runs = [(EXAMPLES / "phi4_chain.soc", *size) for size in [(10, 4), (30, 4), (100, 4), (30, 400)]]
    rows = (
        [file.stem, sites, horizon, *outcome(*learn(folder, file, 1e-3, f"--set=N={sites}", f"--set=T={horizon}"))]
        for file, sites, horizon in [*runs, (folder / "unequal.soc", 100, 4)]
    )
    print_table("Chains at --tol 1e-3", ["Problem", "N", "T", "Control error", "Seconds"], rows)


def trials(folder: Path, name: str) -> Iterator[tuple[bool, float, float, float, float]]:
    """For each seed: whether it converged, its seconds, its true error, that over its claim, and its cost's miss."""
    file = EXAMPLES / f"{name}.soc"
    cost = socc("solve", file, "-o", "true.sol", cwd=folder)[0]["cost"]["estimate"]
    for seed in range(10):
        summary, seconds = learn(folder, file, TOLERANCES[name], "--seed", seed)
        paths = socc("simulate", "true.sol", "--against", "learned.sol", "--paths", 1024, cwd=folder)[0]
        error, found = paths["distance"]["relative"], summary["cost"]
        miss = abs(found["estimate"] - cost) / found["error"]
        yield summary["converged"], seconds, error, error / summary["relative_error"], miss


def seeds(folder: Path) -> None:
    def row(name: str) -> list[object]:
        converged, seconds, errors, ratios, misses = zip(*trials(folder, name), strict=True)
        times = f"{figure(statistics.median(seconds))}, {figure(max(seconds))}"
        return [name, sum(converged), times, f"{max(errors):.1e}", f"{max(ratios):.2f}", f"{max(misses):.1f}"]

    worst = ["Worst true error", "Worst true over claimed", "Cost's worst miss, in errors"]
    print_table("Ten seeds", ["Problem", "Converged", "Seconds: median, most", *worst], map(row, WITH_REFERENCE))


def main() -> None:
    parts = {part.__name__: part for part in (examples, scale, seeds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
