"""What the benchmarks share: running socc, timing a call, and printing a table."""

import json
import os
import platform
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
SOCC = Path(os.environ.get("SOCC", ROOT / "target" / "release" / "socc"))
# socc and every peer use all the cores that the process may run on, so `taskset` limits them alike.
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def socc(*arguments: object, cwd: Path | str | None = None) -> tuple[Any, float]:
    """The JSON that a command prints, and the seconds that the whole process took. A missed tolerance is no error."""
    start = time.perf_counter()
    done = subprocess.run([SOCC, "--json", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 4):
        raise SystemExit(f"socc {arguments[0]} failed:\n{done.stderr}")
    return json.loads(done.stdout or "null"), seconds


def fastest(call: Callable[[], object], seconds: float = 0.33) -> float:
    """The shortest time of the calls that fit in `seconds`, of which there is at least one."""
    begun, times = time.perf_counter(), list[float]()
    while not times or time.perf_counter() - begun < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it is known."""
    print(f"\n{title} ({processor()}, {THREADS} threads)\n")
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def figure(number: float) -> str:
    """Three digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,g}"
