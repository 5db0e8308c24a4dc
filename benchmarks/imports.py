"""Measures `jobmeter import`, each figure beside its floor or peer from the same run.

Usage: imports.py BUILD [NAME...]
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable

from bench import JOBMETER, MB, run_named, show, time_and_memory

IMPORT = [JOBMETER, "import", "--force", "-o", "rec"]
CSV_SPANS = 2_000_000
PYTHON_CSV = "import csv, sys\nfor row in csv.reader(open(sys.argv[1])): pass"
PYTHON_JSON = "import json, sys\njson.load(open(sys.argv[1]))"
KERNEL = (
    '{{"ph": "X", "cat": "kernel", "name": "void at::native::elementwise_kernel<128, {}>", '
    '"pid": 0, "tid": 7, "ts": {}.125, "dur": {}.5, "args": {{"External id": 12945, "device": 0, '
    '"stream": 7, "correlation": 60047, "grid": [8, 1, 1], "block": [544, 1, 1]}}}},\n'
)


def csv_speed(what: str, header: str, row: Callable[[int], str], shuffled: bool = False) -> None:
    numbers = list(range(CSV_SPANS))
    if shuffled:
        random.Random(1).shuffle(numbers)
    with open("spans.csv", "w") as file:
        file.write(header + "\n")
        file.writelines(map(row, numbers))
    rounds = [
        (
            time_and_memory(*IMPORT, "spans.csv")[0],
            time_and_memory(sys.executable, "-c", PYTHON_CSV, "spans.csv")[0],
        )
        for _ in range(3)
    ]
    ours, peer = (CSV_SPANS / min(times) / 1e6 for times in zip(*rounds))
    result = f"{ours:.2f} million spans a second; Python's csv only splits {peer:.2f} million rows"
    show(what, result, "1 million", ours >= 1)


def csv() -> None:
    def short(n: int) -> str:
        return f"{n % 8},phase{n // 8 % 5},{n // 8 * 0.001:.6f},0.000{500 + n % 400}\n"

    def exported(n: int) -> str:
        is_step = n % 4 == 3
        start_ns = 1_700_000_000 * 10**9 + n // 4 * 10**6 + (0 if is_step else n % 4 * 300_000)
        duration_ns = (900_000 if is_step else 200_000) + n % 9973
        return (
            f"0,phase{n % 4},{start_ns // 10**9}.{start_ns % 10**9:09},0.{duration_ns:09},node1,"
            f"main,4242,4242,{n // 4},,compute,,,,true,{n + 1},{'' if is_step else (n | 3) + 1},0,"
            ",,false\n"
        )

    required = "rank,phase,start_s,duration_s"
    optional = "host,role,pid,thread,step,peer_group,kind,group,bytes,gpu_s,finished,id,parent_id"
    csv_speed("import 4 columns", required, short)
    csv_speed("  in random order", required, short, shuffled=True)
    csv_speed("  as exported", f"{required},{optional},attempt,request,metadata,past", exported)


def write_trace(size_bytes: int, event: Callable[[int], str]) -> int:
    count = 0
    with open("trace.json", "w") as file:
        file.write('{"traceEvents": [\n')
        while file.tell() < size_bytes:
            file.write("".join(map(event, range(count, count + 10_000))))
            count += 10_000
        file.write("{}]}")
    return count


def trace_memory(what: str, event: Callable[[int], str]) -> None:
    write_trace(50 * MB, event)
    peer_s, peer_bytes = time_and_memory(sys.executable, "-c", PYTHON_JSON, "trace.json")
    count = write_trace(1000 * MB, event)
    seconds, peak_bytes = time_and_memory(*IMPORT, "trace.json")
    result = (
        f"{count / 1e6:.1f} million events in {seconds:.0f} s and {peak_bytes / MB:.0f} MB; "
        f"Python's json loads a twentieth in {peer_s:.1f} s and {peer_bytes / MB:.0f} MB"
    )
    show(what, result, "500 MB", peak_bytes < 500 * MB)


def trace() -> None:
    trace_memory("import a 1 GB trace", lambda n: KERNEL.format(n % 50, n * 100, n % 97))
    trace_memory(
        "  of small events",
        lambda n: f'{{"ph":"X","name":"f{n % 9}","tid":{n % 4},"ts":{n * 10},"dur":{n % 37}}},\n',
    )


if __name__ == "__main__":
    run_named(csv, trace)
