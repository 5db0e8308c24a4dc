"""A Session's arguments as options of `jobmeter run`, which checks their values."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import SupportsFloat, Union

from ._sensor import Reader, Sensor

StrPath = Union[str, "os.PathLike[str]"]
DEFAULT_INTERVAL_S = 0.1


def seconds(interval_s: SupportsFloat) -> float:
    if not isinstance(interval_s, SupportsFloat):
        raise TypeError(f"interval_s must be a number of seconds, not {interval_s!r}")
    if not 0.001 <= float(interval_s) <= 1e9:
        raise ValueError(f"interval_s is {interval_s}; use 0.001 s or more")
    return float(interval_s)


def power_model(watts: tuple[float, float]) -> str:
    try:
        idle_w, full_w = watts
        return f"{idle_w:f}:{full_w:f}"
    except (TypeError, ValueError):
        raise TypeError(f"power_model must be (idle_w, full_w), not {watts!r}") from None


def split_sensors(
    sensors: Iterable[str | Sensor], interval_s: float
) -> tuple[str | None, list[Reader]]:
    """The value of --sensors, if it needs one, and a reader for each of the user's own."""
    names: list[str] = []
    readers: list[Reader] = []
    for sensor in [sensors] if isinstance(sensors, (str, Sensor)) else sensors:
        if isinstance(sensor, str):
            names.append(sensor)
        elif isinstance(sensor, Sensor):
            readers.append(Reader(sensor, interval_s))
        else:
            raise TypeError(f"{sensor!r} is no sensor; give a name or an instance of a Sensor")
    if len({reader.name for reader in readers}) < len(readers):
        raise ValueError("two sensors have the same name; set `name` on each")
    if "default" not in names:
        return ",".join(names) or "none", readers
    if len(names) > 1:
        raise ValueError('"default" goes only with sensors of your own; name all that you want')
    return None, readers


def encode(option: str, value: StrPath) -> bytes:
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{option} must be a str, not {type(value).__name__}")
    if b"\0" in (encoded := os.fsencode(value)):
        raise ValueError(f"{option} holds a NUL; leave that out")
    return encoded


def in_python_terms(message: bytes) -> str:
    text = os.fsdecode(message).replace(" with --force", " with force=True")
    return text.replace(" with -o", " as the output")
