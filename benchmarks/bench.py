"""What the benchmarks share. Each script is run as: SCRIPT BUILD [NAME...]"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
JOBMETER = str(BUILD / "bin/jobmeter")
RUN = [JOBMETER, "run", "-q", "--force", "-o", "rec"]
SPAN_COST = str(BUILD / "benchmarks/span_cost")
MB = 1_000_000
MIB = 1 << 20


def output_of(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_and_memory(*argv: str) -> tuple[float, int]:
    """Seconds and peak bytes. GNU time starts it, or this process's own peak would be inherited."""
    started = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", "-o", "peak", *argv]
    subprocess.run(timed, check=True, capture_output=True)
    return time.perf_counter() - started, int(Path("peak").read_text()) * 1024


def size_of(recording: str) -> int:
    return sum(shard.stat().st_size for shard in Path(recording).iterdir())


def show(what: str, result: str, target: str = "", met: bool = True) -> None:
    verdict = f"  [{'met' if met else 'MISSED'}: {target}]" if target else ""
    print(f"{what:24}{result}{verdict}", flush=True)


def run_named(*benchmarks: Callable[[], None]) -> None:
    """Runs those that the command line names, or else all, in an empty directory."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[2:] or by_name:
            by_name[name]()
