"""The seconds that each command takes on a small and a large input, and the speed of both exports."""

import runpy
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import EXAMPLES, SOCC, fastest, figure, print_table, socc

# One example for each kind of solution.
NAMES = ["quadratic_isotropic", "rare_crossing", "double_well", "ring", "opinion"]
ROWS, REPEATS = 20_000, 50

C_LOOP = """
#include "control.c"
#include <stdio.h>
#include <time.h>
int main(void) {
    static double x[ROWS][DIM], u[DIM], sum;
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    const clock_t start = clock();
    for (int row = 0; row < ROWS; row++) socc_control(x[row], 0.9 * socc_horizon, u), sum += u[0];
    printf("%g %g", (double)(clock() - start) / CLOCKS_PER_SEC, sum);
}
"""


def seconds(folder: Path, *arguments: object) -> str:
    command = [str(part) for part in (SOCC, *arguments)]
    quiet = subprocess.DEVNULL
    return figure(fastest(lambda: subprocess.run(command, cwd=folder, stdout=quiet, stderr=quiet, check=True)))


def measure(name: str, folder: Path) -> Iterator[tuple[str, str]]:
    source = EXAMPLES / f"{name}.soc"
    yield "Method", socc("solve", source, "-o", "a.sol", "--max-time", 20, cwd=folder)[0]["method"]
    yield "Solution, MB", figure((folder / "a.sol").stat().st_size / 1e6)
    for command in ("check", "derive"):
        yield f"`{command}`", seconds(folder, command, source)
    for language, file in (("python", "control.py"), ("c", "control.c")):
        yield f"`export --to {language}`", seconds(folder, "export", "a.sol", "--to", language, "-o", file)
    for command in ("simulate", "report"):
        yield f"`{command}`", seconds(folder, command, "a.sol")

    module, random = runpy.run_path(str(folder / "control.py")), np.random.default_rng(0)
    points = np.column_stack([random.uniform(0, module["T"], ROWS), random.normal(size=(ROWS, module["DIM"]))])
    np.savetxt(folder / "one.csv", points[:1], delimiter=",")
    np.savetxt(folder / "many.csv", points, "%.6f", ",")
    (folder / "many.csv").write_text((folder / "many.csv").read_text() * REPEATS)
    yield "`eval`, one row", seconds(folder, "eval", "a.sol", "--at", "one.csv")
    yield "`eval`, a million rows of CSV", seconds(folder, "eval", "a.sol", "--at", "many.csv")

    states, time = points[:, 1:].copy(), 0.9 * module["T"]
    yield "Python, µs for one point", figure(1e6 * fastest(lambda: module["control"](states[0], time)))
    in_batch = fastest(lambda: module["control"](states, time))
    yield "Python, µs a point in a batch", figure(1e6 * in_batch / ROWS)
    (folder / "loop.c").write_text(C_LOOP)
    build = ["cc", "-O2", f"-DROWS={ROWS}", f"-DDIM={module['DIM']}", "loop.c", "-lm"]
    yield "`cc -O2`", figure(fastest(lambda: subprocess.run(build, cwd=folder, check=True), 0))
    in_loop = subprocess.check_output(folder / "a.out", input=states.tobytes()).split()[0]
    yield "C, µs a point", figure(1e6 * float(in_loop) / ROWS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        columns = [dict(measure(name, Path(folder))) for name in NAMES]
    rows = ([label, *(column[label] for column in columns)] for label in columns[0])
    print_table("Seconds, unless stated", ["", *(f"`{name}`" for name in NAMES)], rows)


if __name__ == "__main__":
    main()
