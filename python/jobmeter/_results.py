"""The parts of a report, with the names of docs/report.schema.json, which defines each field.

None means that a figure was not measured. Units are SI, and end each name.
"""

# The annotations are read at run time, so they stay in the spelling that Python 3.9 can evaluate.
from dataclasses import dataclass
from typing import Optional

from ._benchmarks import Benchmark, BenchmarkRow, PowerHistogram
from ._rows import Rows
from ._usage import History, Snapshot, Spread, Statistics, Usage

__all__ = [
    "Benchmark",
    "BenchmarkRow",
    "CommunicationSummary",
    "Culprit",
    "Domain",
    "Energy",
    "History",
    "Latency",
    "Losses",
    "Machine",
    "Metric",
    "Network",
    "Overhead",
    "PhaseSummary",
    "PowerHistogram",
    "Process",
    "Rank",
    "RankPhase",
    "RankTimes",
    "Remark",
    "Request",
    "Role",
    "Rows",
    "Run",
    "Score",
    "SensorStatus",
    "Server",
    "Snapshot",
    "Spread",
    "Statistics",
    "Usage",
    "Work",
]

Figure = Optional[float]
Count = Optional[int]
Names = tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """What ran, and how it ended."""

    command: Names
    exit_code: Count
    signal: Count
    timed_out: bool
    started_at_s: Figure
    wall_s: Figure
    complete: bool
    running: bool
    hosts: Names
    rank_count: int
    missing_ranks: int
    imported_from: Names


@dataclass(frozen=True)
class Remark:
    """A verdict, a finding or a gap. `kind` is for programs, and the rest for people."""

    kind: str
    message: str
    action: Optional[str]


@dataclass(frozen=True)
class Process:
    """What the whole job used, summed over its hosts."""

    cpu_user_s: Figure
    cpu_system_s: Figure
    mean_cpus: Figure
    available_cpus: Figure
    run_queue_wait_s: Figure
    instructions_per_cycle: Figure
    peak_memory_bytes: Count
    available_memory_bytes: Count
    storage_read_bytes: Count
    storage_written_bytes: Count


@dataclass(frozen=True)
class Network:
    """The traffic of the whole hosts during the job."""

    received_bytes: Count
    sent_bytes: Count
    loopback_bytes: Count


@dataclass(frozen=True)
class Domain:
    """One energy counter of one host."""

    host: str
    name: str
    kind: str
    origin: str
    energy_j: Figure
    mean_w: Figure
    peak_w: Figure
    in_total: bool
    is_component: bool
    missing_s: float


@dataclass(frozen=True)
class Energy:
    """The energy of the whole hosts during the job."""

    total_j: Figure
    mean_w: Figure
    unattributed_j: Figure
    estimated: bool
    unmetered_hosts: Names
    job_cpu_share: Figure
    carbon_kg: Figure
    cost: Figure
    domains: Rows[Domain]


@dataclass(frozen=True)
class PhaseSummary:
    """One phase, over all threads and ranks of a role. Its median is `p50_s`."""

    role: str
    path: Names
    count: int
    unfinished: int
    total_s: float
    self_s: float
    unfinished_s: float
    share: Figure
    mean_s: Figure
    stddev_s: Figure
    min_s: Figure
    p50_s: Figure
    p95_s: Figure
    p99_s: Figure
    max_s: Figure
    cpu_s: Figure
    gpu_s: Figure
    peak_memory_bytes: Count
    energy_j: Figure
    self_energy_j: Figure
    below_resolution: bool


@dataclass(frozen=True)
class Role:
    """A part of the job, such as a client or its server."""

    name: str
    command: Names
    hosts: Names
    rank_count: int
    exit_code: Count
    signal: Count
    started_at_s: float
    wall_s: float
    cpu_s: Figure
    peak_memory_bytes: Count
    phase_energy_j: Figure


@dataclass(frozen=True)
class RankPhase:
    """One rank's own totals for a phase."""

    path: Names
    count: int
    total_s: float
    self_s: float
    cpu_s: Figure
    energy_j: Figure


@dataclass(frozen=True)
class Rank:
    """One attempt of one rank of a role."""

    role: str
    rank: Count
    attempt: int
    host: str
    exit_code: Count
    signal: Count
    wall_s: float
    open_phase: Optional[Names]
    last_step: Count
    phases: Rows[RankPhase]
    communication_s: Figure


@dataclass(frozen=True)
class Latency:
    """How long single calls took."""

    mean_s: float
    p50_s: float
    p95_s: float
    p99_s: float
    max_s: float


@dataclass(frozen=True)
class Server:
    """The calls that one phase served. `network` is the rest of their time, with any queue."""

    role: str
    path: Names
    count: int
    latency: Latency
    network: Latency


@dataclass(frozen=True)
class Request:
    """The spans of one phase that have a request id."""

    role: str
    path: Names
    count: int
    per_s: Figure
    latency: Latency
    servers: Rows[Server]


@dataclass(frozen=True)
class Work:
    """The total of one name's count() calls."""

    name: str
    total: Figure
    per_s: Figure
    energy_per_unit_j: Figure


@dataclass(frozen=True)
class CommunicationSummary:
    """One operation in one group, summed over the ranks of a role."""

    role: str
    operation: str
    group: Optional[str]
    kind: str
    count: int
    bytes: Count
    total_s: float
    wait_s: Figure
    transfer_s: Figure
    bandwidth_bytes_per_s: Figure


@dataclass(frozen=True)
class Culprit:
    """A rank that holds the others back. `phase` is a path joined by /."""

    rank: int
    host: str
    phase: Optional[str]
    slowdown: Figure
    first_step: Count
    last_step: Count
    cause: str
    evidence: str


@dataclass(frozen=True)
class RankTimes:
    """One rank's times over the steps that were judged."""

    rank: int
    host: str
    peer_group: Optional[str]
    own_s: Figure
    communication_s: Figure
    wait_s: Figure


@dataclass(frozen=True)
class Score:
    """NVRx's scores of one rank in one phase. 1 is the best."""

    rank: int
    phase: Optional[str]
    relative: Figure
    individual: Figure


@dataclass(frozen=True)
class Losses:
    """What the recording lacks."""

    dropped_spans: int
    dropped_values: int
    unmatched_ends: int
    damaged_marks: int
    refused_names: int
    missed_ticks: int
    unread_bytes: int


@dataclass(frozen=True)
class Overhead:
    """What the recording itself cost."""

    cpu_s: Figure
    peak_memory_bytes: Count


@dataclass(frozen=True)
class Machine:
    """One host's hardware and kernel."""

    host: str
    cpu_model: Optional[str]
    cpu_count: Count
    memory_bytes: Count
    kernel: str
    architecture: str
    governor: Optional[str]
    accelerators: Names


@dataclass(frozen=True)
class SensorStatus:
    """Whether a sensor worked on a host, and how to mend it."""

    host: str
    name: str
    status: str
    detail: str
    fix: Optional[str]


@dataclass(frozen=True)
class Metric:
    """A sensor's series, or a gauge() of the job's. A counter's statistics are of its rate."""

    host: str
    name: str
    labels: dict[str, str]
    unit: str
    count: int
    min: Figure
    mean: Figure
    p95: Figure
    max: Figure
    last: Figure
    total: Figure
