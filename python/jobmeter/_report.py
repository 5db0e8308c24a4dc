"""The JSON report as typed results."""

import functools
import json
import typing
from dataclasses import dataclass, is_dataclass
from typing import Any, Callable, Union

from . import _results as results
from ._rows import Rows


@dataclass(frozen=True)
class Report:
    run: results.Run
    verdict: results.Remark
    findings: Rows[results.Remark]
    gaps: Rows[results.Remark]
    process: results.Process
    network: results.Network
    energy: results.Energy
    phases: Rows[results.PhaseSummary]
    roles: Rows[results.Role]
    ranks: Rows[results.Rank]
    requests: Rows[results.Request]
    work: Rows[results.Work]
    communication: Rows[results.CommunicationSummary]
    benchmarks: Rows[results.Benchmark]
    losses: results.Losses
    overhead: results.Overhead
    machines: Rows[results.Machine]
    sensors: Rows[results.SensorStatus]
    metrics: Rows[results.Metric]


def parse_report(text: str) -> Report:
    report: Report = _converter(Report)(json.loads(text))
    return report


def fields_of(kind: type, content: dict[str, Any]) -> list[Any]:
    """The arguments of a dataclass."""
    return list(vars(_converter(kind)(content)).values())


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Union:
        present = _converter(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin in (tuple, Rows):
        item = _converter(arguments[0])
        return lambda values: origin(map(item, values))
    if isinstance(kind, type) and is_dataclass(kind):
        fields = [(name, _converter(of)) for name, of in typing.get_type_hints(kind).items()]
        return lambda row: kind(*(convert(row[name]) for name, convert in fields))
    return lambda value: value
