"""Measures what marks and `jobmeter run` cost, each beside its floor or peer from the same run.

Usage: run.py BUILD [NAME...]
"""

from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from bench import JOBMETER, MIB, RUN, SPAN_COST, output_of, run_named, show

# The job times itself, since start_up() has what comes before and after it.
TIMED_XZ = """
import resource, subprocess, time
xz = "xz -1 -T0 --block-size=256KiB -c text".split()
started = time.perf_counter()
subprocess.run(xz, stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
"""


def report() -> Any:
    return json.loads(output_of(JOBMETER, "report", "rec", "--format", "json"))


def span_costs(*wrapper: str) -> tuple[float, float]:
    """The medians, over rounds that alternate, of a span and of two cycle-counter reads."""
    rounds = [
        line.split()
        for line in output_of(*wrapper, SPAN_COST, "cost", "21", "1000000").splitlines()
    ]
    span, floor = (statistics.median(map(float, column)) for column in zip(*rounds))
    return span, floor


def spans() -> None:
    span, floor = span_costs(*RUN)
    summary = report()
    dropped, kept = summary["losses"]["dropped_spans"], summary["phases"][0]["count"]
    result = f"{span:.1f} ns, {span / floor:.2f} x two reads ({floor:.1f} ns), {dropped} dropped"
    show("recorded span", result, "1.3 x", span <= 1.3 * floor and dropped == 0)
    show("  in the recorder", f"{summary['overhead']['cpu_s'] / kept * 1e9:.1f} ns a span")
    span, floor = span_costs()
    show("span outside a run", f"{span:.2f} ns, {span / floor:.2f} x two reads", "3 ns", span <= 3)


def sustained() -> None:
    for rate in (2_000_000, 30_000_000):
        marked = 10 * rate
        output_of(*RUN, SPAN_COST, "flat", str(rate), str(marked))
        kept = report()["phases"][0]["count"]
        result = f"{kept:,} of {marked:,} spans kept in 10 s"
        show(
            f"{rate // 10**6} million a second",
            result,
            "lossless" if rate == 2_000_000 else "",
            kept == marked,
        )


def start_up() -> None:
    def median_ms(*argv: str) -> float:
        times = []
        for _ in range(100):
            started = time.perf_counter()
            subprocess.run(argv, check=True, stderr=subprocess.DEVNULL)
            times.append(time.perf_counter() - started)
        return statistics.median(times) * 1000

    ours, gnu = median_ms(JOBMETER, "run", "--", "true"), median_ms("/usr/bin/time", "true")
    perf = median_ms("perf", "stat", "-e", "task-clock", "true")
    result = f"{ours:.1f} ms; GNU time {gnu:.1f} ms, perf stat {perf:.1f} ms"
    show("jobmeter run -- true", result, "30 ms", ours < 30)


def slowdown() -> None:
    """Runs go bare, recorded, recorded, bare, which cancels a drift in the machine's speed."""
    Path("text").write_text(
        random.Random(1).randbytes(3 * MIB).hex() * len(os.sched_getaffinity(0))
    )

    def times(*wrapper: str) -> tuple[float, float]:
        """Over its own CPU time, a run's time does not depend on that speed at all."""
        wall_s, cpu_s = map(float, output_of(*wrapper, sys.executable, "-c", TIMED_XZ).split())
        return wall_s, wall_s / cpu_s

    def one_round() -> list[float]:
        runs = zip(times(), times(*RUN), times(*RUN), times())
        return [(second + third) / (first + fourth) - 1 for first, second, third, fourth in runs]

    rounds = [one_round() for _ in range(int(os.environ.get("ROUNDS", "100")))]
    for what, changes in zip(("xz on all cores", "  over its CPU time"), zip(*rounds)):
        mean = statistics.fmean(changes)
        margin = 1.96 * statistics.stdev(changes) / len(changes) ** 0.5
        result = f"{mean:.2%} slower; 95 % interval {mean - margin:.2%} to {mean + margin:.2%}"
        show(what, result, "0.5 %", mean + margin < 0.005)


if __name__ == "__main__":
    run_named(spans, sustained, start_up, slowdown)
