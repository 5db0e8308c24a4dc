"""The results of HPL and of OSU's tests, with the names of docs/report.schema.json."""

# The annotations are read at run time, so they stay in the spelling that Python 3.9 can evaluate.
from dataclasses import dataclass
from typing import Optional

from ._rows import Rows

Figure = Optional[float]
Count = Optional[int]


@dataclass(frozen=True)
class PowerHistogram:
    """How many readings lie between each two edges."""

    edges_w: tuple[float, ...]
    counts: tuple[int, ...]
    of_all_readings: bool


@dataclass(frozen=True)
class BenchmarkRow:
    """One message size of an OSU test."""

    size_bytes: Count
    latency_s: Figure
    bandwidth_bytes_per_s: Figure
    messages_per_s: Figure
    mean_w: Figure
    energy_j: Figure
    values: tuple[Figure, ...]


@dataclass(frozen=True)
class Benchmark:
    """One result, with the energy that was measured beside it."""

    kind: str
    name: str
    passed: Optional[bool]
    failure: Optional[str]
    size: Count
    block_size: Count
    grid_rows: Count
    grid_columns: Count
    flops_per_s: Figure
    residual: Figure
    flops_per_j: Figure
    energy_delay_j_s: Figure
    duration_s: Figure
    energy_j: Figure
    mean_w: Figure
    timing_error_s: Figure
    power_histogram: Optional[PowerHistogram]
    columns: tuple[str, ...]
    rows: Rows[BenchmarkRow]
