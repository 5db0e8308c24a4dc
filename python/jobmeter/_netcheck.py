"""`jobmeter netcheck` with typed results. docs/netcheck.schema.json defines each field."""

# The annotations are read at run time, so they stay in the spelling that Python 3.9 can evaluate.
import json
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Optional, Union

from ._errors import Error
from ._options import StrPath
from ._report import _converter
from ._rows import Rows

_PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "jobmeter")

Matrix = tuple[tuple[Optional[float], ...], ...]


@dataclass(frozen=True)
class Node:
    name: str
    faults: tuple[str, ...]
    failed_checks: int
    latency_s: Optional[float]
    sent_bits_per_s: Optional[float]
    received_bits_per_s: Optional[float]


@dataclass(frozen=True)
class Link:
    source: str
    target: str
    faults: tuple[str, ...]
    failed_checks: int
    latency_s: Optional[float]
    bandwidth_bits_per_s: Optional[float]

    @property
    def path(self) -> tuple[str, str]:
        return self.source, self.target


@dataclass(frozen=True)
class Finding:
    kind: str
    hosts: tuple[str, ...]
    message: str
    action: str


@dataclass(frozen=True)
class NetworkCheck:
    """It is true if the network is healthy. None means that a figure was not measured."""

    healthy: bool
    message: str
    bad_nodes: tuple[str, ...]
    bad_links: tuple[tuple[str, ...], ...]
    findings: Rows[Finding] = field(repr=False)
    gaps: tuple[str, ...]
    check_count: int
    sampled: bool
    median_latency_s: Optional[float]
    max_latency_s: float
    median_bandwidth_bits_per_s: Optional[float]
    min_bandwidth_bits_per_s: float
    nodes: Rows[Node] = field(repr=False)
    links: Rows[Link] = field(repr=False)
    latency_s: Matrix = field(repr=False)
    bandwidth_bits_per_s: Matrix = field(repr=False)

    def __bool__(self) -> bool:
        return self.healthy


def _with_unit(value: Optional[float], unit: str) -> Optional[str]:
    return None if value is None else f"{float(value):.9f}{unit}"


def netcheck(
    hosts: Union[str, Iterable[str], None] = None,
    *,
    host_file: Optional[StrPath] = None,
    ssh: Union[str, Sequence[str], None] = None,
    max_latency_s: Optional[float] = None,
    min_bandwidth_bits_per_s: Optional[float] = None,
    bandwidth: bool = True,
    count: Optional[int] = None,
    interval_s: Optional[float] = None,
    partners: Optional[int] = None,
    streams: Optional[int] = None,
    port: Optional[int] = None,
    timeout_s: Optional[float] = None,
    report: Union[StrPath, Iterable[StrPath]] = (),
) -> NetworkCheck:
    """Measures the network between the hosts, by default those of the Slurm or OAR job.

    A bad network is a result. Error is raised only if the check itself cannot be made. `report`
    names .html, .json or .txt files to write.
    """
    options = {
        "hosts": hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts),
        "host-file": None if host_file is None else os.fspath(host_file),
        "ssh": ssh if ssh is None or isinstance(ssh, str) else shlex.join(map(os.fspath, ssh)),
        "max-latency": _with_unit(max_latency_s, "s"),
        "min-bandwidth": _with_unit(min_bandwidth_bits_per_s, "bit/s"),
        "no-bandwidth": not bandwidth,
        "count": count,
        "interval": _with_unit(interval_s, "s"),
        "partners": partners,
        "streams": streams,
        "port": port,
        "timeout": _with_unit(timeout_s, "s"),
    }
    files = [report] if isinstance(report, (str, os.PathLike)) else report
    argv = [_PROGRAM, "netcheck", "--format=json"]
    argv += [f"--{name}={value}" for name, value in options.items() if value is not None]
    argv += [f"--report={os.fspath(file)}" for file in files]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode not in (0, 1) or done.stderr:
        message = os.fsdecode(done.stderr).strip().removeprefix("jobmeter: ")
        raise Error(message or f"the check ended with status {done.returncode}; run it again")
    result: NetworkCheck = _converter(NetworkCheck)(json.loads(done.stdout))
    return result
