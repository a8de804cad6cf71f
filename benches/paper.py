"""The four findings of the eigenfunction paper, at a small scale: tables, and plots in docs/.

Every run has the same few seconds, so nothing else should be running. Controls are judged against the grid's
where the problem has one, and else by the solver's own estimate and by `socc simulate`.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import EXAMPLES, ROOT, SOCC, figure, print_table, socc
from matplotlib.figure import Figure
from numpy.typing import NDArray

LOSSES = ("relative", "ritz", "variational", "pinn")
CORRECTIONS = ("relative-entropy", "log-variance", "adjoint-matching", "socm", "fbsde", "residual")
# The paper's three kinds of control, and socc's default.
CONTROLS = {
    "eigenfunction alone": "--correction none",
    "whole horizon, log-variance": "--correction log-variance --t-cut 0",
    "hybrid, log-variance": "--correction log-variance",
    "hybrid, residual (default)": "--correction residual",
}


@dataclass
class Run:
    file: Path
    summary: Any
    seconds: float
    megabytes: float


@dataclass
class Bench:
    folder: Path
    # A factor on every time limit.
    patience: float
    seed: int
    runs: int = 0

    def solve(self, problem: Path, flags: str, seconds: float) -> Run:
        self.runs += 1
        file, start = self.folder / f"{self.runs}.sol", time.perf_counter()
        limits = f"--max-time {seconds * self.patience} --seed {self.seed}"
        command = [str(SOCC), "--json", "solve", str(problem), "-o", str(file), *f"{flags} {limits}".split()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            peak = 0.0
            while process.poll() is None:
                peak = max(peak, peak_megabytes(process.pid))
                time.sleep(0.01)
            summary = json.loads(process.communicate()[0])
        if process.returncode not in (0, 4):
            raise SystemExit(f"{' '.join(command)} failed:\n{summary}")
        return Run(file, summary, time.perf_counter() - start, peak)


def peak_megabytes(pid: int) -> float:
    """From Linux's /proc, since a child's `ru_maxrss` starts at Python's own."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1e3 if found else 0.0


def save(plot: Figure, name: str) -> None:
    plot.savefig(ROOT / "docs" / f"comparison-{name}.svg", metadata={"Date": None, "Creator": None})


def long_run(run: Run, points: Path) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The value and the control."""
    done = subprocess.run([SOCC, "eval", run.file, "--long-run", "--at", points], capture_output=True, check=True)
    table = np.loadtxt(done.stdout.decode().splitlines(), delimiter=",", skiprows=1, usecols=(0, 1, 2))
    return table[:, 0], table[:, 1:]


def ring(bench: Bench) -> None:
    """The relative loss against the other three, where V₀ is high."""
    endless, points = bench.folder / "ring.soc", bench.folder / "ring.npy"
    lines = (EXAMPLES / "ring.soc").read_text().splitlines()
    endless.write_text("\n".join(line for line in lines if not line.startswith(("T =", "g ="))))
    # Round the valley, from the side that is paid to the side of the start.
    angles = np.linspace(5, 175, 69)
    np.save(points, 5 / 2**0.5 * np.column_stack([-np.cos(np.radians(angles)), np.sin(np.radians(angles))]))
    exact = bench.solve(endless, "--method grid", 20)
    value, truth = long_run(exact, points)
    height, rows = value - value.min(), []
    plot, axes = plt.subplots(figsize=(6.4, 3.6))
    for loss in LOSSES:
        run = bench.solve(endless, f"--loss {loss}", 6)
        errors = ((long_run(run, points)[1] - truth) ** 2).sum(1) / (truth**2).sum(1).mean()
        axes.semilogy(height, errors, label=loss)
        miss = abs(run.summary["lambda0"]["estimate"] - exact.summary["lambda0"]["estimate"])
        bands = [errors[band].mean() for band in (height < 2, (height >= 2) & (height < 10), height >= 10)]
        rows.append([f"`{loss}`", *(f"{number:.0e}" for number in (miss, *bands))])
    axes.set(xlabel="V₀ above its least, round the ring", ylabel="squared error of the control, relative")
    axes.legend()
    save(plot, "ring")
    print_table("Ring", ["Loss", "Miss of λ₀", "V₀ < 2", "2 ≤ V₀ < 10", "V₀ ≥ 10"], rows)


def over_time(bench: Bench) -> None:
    """The error at each time, for each kind of control."""
    problem, rows = EXAMPLES / "double_well.soc", []
    truth = bench.solve(problem, "", 20)
    plot, axes = plt.subplots(figsize=(6.4, 3.6))
    for name, flags in CONTROLS.items():
        run = bench.solve(problem, flags, 6)
        found = socc("simulate", truth.file, "--against", run.file, "--paths", 256, "--frames", 80)[0]["distance"]
        # At both ends some controls are exact by construction.
        times, errors = np.array(found["times"][1:-1]), np.array([at["estimate"] for at in found["over_time"][1:-1]])
        axes.semilogy(times, errors, label=name)
        means = (errors[times < 3.5].mean(), errors[times >= 3.5].mean(), found["relative"])
        rows.append([name, *(f"{mean:.1e}" for mean in means), figure(run.summary["t_cut"])])
    axes.set(xlabel="t", ylabel="E|u − u*|²")
    plot.legend(loc="outside upper center", ncols=2)
    save(plot, "time")
    print_table("Double wells", ["Control", "t < 3.5", "t ≥ 3.5", "Relative, in all", "T_cut"], rows)


def horizons(bench: Bench) -> None:
    """Error, time and memory as T grows."""
    problem, lengths, rows = EXAMPLES / "opinion.soc", (5, 20, 80, 320), []
    plot, panels = plt.subplots(1, 3, figsize=(8.4, 3.2))
    for colour, (name, flags) in enumerate(CONTROLS.items()):
        runs = [bench.solve(problem, f"{flags} --set T={length} --tol 1e-3", 6) for length in lengths]
        errors = [run.summary["relative_error"] for run in runs]
        columns = (errors, [run.seconds for run in runs], [run.megabytes for run in runs])
        for axes, values in zip(panels, columns, strict=True):
            axes.semilogx(lengths, values, f"o-C{colour}", label=name if axes is panels[0] else None)
        cells = (f"{error:.0e}, {seconds:.1f} s, {size:.0f} MB" for error, seconds, size in zip(*columns, strict=True))
        rows.append([name, *cells])
    for axes, title in zip(panels, ("relative squared error", "seconds", "peak megabytes"), strict=True):
        axes.set(xlabel="T", title=title)
        axes.set_xticks(lengths, [str(length) for length in lengths])
        axes.set_xticks([], minor=True)
    panels[0].set_yscale("log")
    for axes in panels[1:]:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    plot.legend(loc="outside upper center", ncols=4)
    save(plot, "horizon")
    print_table("Opinion dynamics as T grows", ["Control", *(f"T = {length}" for length in lengths)], rows)


def opinion(bench: Bench) -> None:
    """The cost by method."""
    problem, rows = EXAMPLES / "opinion.soc", []
    plot, axes = plt.subplots(figsize=(6.4, 3.6))
    excesses: dict[str, list[Any]] = {"whole horizon": [], "hybrid": []}
    for correction in (*CORRECTIONS, "none"):
        rows.append([f"`{correction}`"])
        for kind, flags in zip(excesses, ("--t-cut 0", ""), strict=True):
            if correction == "none" and flags:
                rows[-1] += ["", ""]
                continue
            run = bench.solve(problem, f"--correction {correction} {flags} --tol 1e-3", 4)
            cost = socc("simulate", run.file, "--paths", 1024)[0]["cost"]
            excesses[kind].append(run.summary["excess_cost"])
            rows[-1] += [f"{cost['estimate']:.3f} ± {cost['error']:.3f}", f"{excesses[kind][-1]['estimate']:.2g}"]
    for shift, (kind, found) in zip((-0.12, 0.12), excesses.items(), strict=True):
        estimates, errors = ([excess[key] for excess in found] for key in ("estimate", "error"))
        axes.errorbar(estimates, np.arange(len(found)) + shift, xerr=errors, fmt="o", label=kind)
    axes.set(xscale="log", xlabel="cost beyond the least")
    axes.set_yticks(range(len(rows)), [*CORRECTIONS, "none"])
    axes.invert_yaxis()
    plot.legend(loc="outside upper center", ncols=2)
    save(plot, "opinion")
    print_table("Opinion dynamics", ["Correction", "Whole horizon: cost", "Excess", "Hybrid: cost", "Excess"], rows)


def main() -> None:
    findings = {finding.__name__: finding for finding in (ring, over_time, horizons, opinion)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=findings, default=list(findings))
    parser.add_argument("--patience", type=float, default=1.0, help="a factor on every time limit")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    plt.rc("svg", fonttype="none", hashsalt="socc")
    plt.rc("figure.constrained_layout", use=True)
    plt.rc("font", size=9)
    plt.rc("legend", frameon=False)
    plt.rc("axes", grid=True)
    plt.rc("grid", alpha=0.25)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            findings[name](Bench(Path(folder), options.patience, options.seed))


if __name__ == "__main__":
    main()
