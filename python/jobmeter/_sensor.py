"""The user's own sensors. Each is read on its own thread, so that none can hold up anything."""

from __future__ import annotations

import abc
import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import SupportsFloat

from . import _marks

POWER_KINDS = ("node", "cpu", "dram", "gpu", "npu")
PROMPT_S = 0.1
PATIENCE_S = 1.0
_SEPARATORS = str.maketrans(dict.fromkeys('=,;|"', " "))


class Sensor(abc.ABC):
    """A sensor of your own: define read(), and put an instance in a Session's `sensors`.

    Attributes:
        name: of the sensor and its metric. The default is the class's name.
        unit: of the readings.
        kind: "gauge" for a present value, or "counter" for a total that grows. A power source is
            "node", "cpu", "dram", "gpu" or "npu", in "W" or "J", and counts in energy.
        interval_s: seconds between readings. The default is the session's.
    """

    __module__ = "jobmeter"
    name: str = ""
    unit: str = ""
    kind: str = "gauge"
    interval_s: float | None = None

    @abc.abstractmethod
    def read(self) -> SupportsFloat | Mapping[str, SupportsFloat | None] | None:
        """Returns a number, a mapping from metric names to numbers, or None for no reading."""


def _word(text: str) -> str:
    """Keeps a name or a unit from being taken for several fields, a comment or a failure."""
    word = "_".join(text.translate(_SEPARATORS).split()).rstrip(":")
    return "_" + word if word[:1] in "!#" else word


class Reader:
    """Reads one sensor at the start, at each interval, and at the end."""

    def __init__(self, sensor: Sensor, default_interval_s: float) -> None:
        self.sensor = sensor
        self.name = sensor.name or type(sensor).__name__
        self.interval_s = default_interval_s if sensor.interval_s is None else sensor.interval_s
        self._check()
        self._suffix = f"{_word(sensor.unit or '-')} {sensor.kind}"
        self._thread = threading.Thread(target=self._run, name=f"jobmeter {self.name}", daemon=True)
        self._has_read = threading.Event()
        self._stopping = threading.Event()
        self._asked_at = math.inf
        self._took_s = 0.0  # the longest reading
        self._is_given_up = False

    def _check(self) -> None:
        kind, unit = self.sensor.kind, self.sensor.unit
        if not isinstance(self.name, str) or not isinstance(unit, str):
            raise TypeError(f"the name and unit of sensor {self.name} must be str")
        if kind not in ("gauge", "counter", *POWER_KINDS):
            kinds = ", ".join(("gauge", "counter", *POWER_KINDS))
            raise ValueError(f"sensor {self.name} has the kind {kind!r}; use one of {kinds}")
        if kind in POWER_KINDS and unit not in ("W", "J"):
            raise ValueError(f'sensor {self.name} is a power source; give it the unit "W" or "J"')
        if not isinstance(self.interval_s, SupportsFloat):
            raise TypeError(f"interval_s of sensor {self.name} must be a number of seconds")
        if not 0.001 <= self.interval_s <= 1e9:
            raise ValueError(
                f"sensor {self.name} has interval_s {self.interval_s}; use 0.001 s or more"
            )

    def _run(self) -> None:
        due = time.monotonic()
        while True:
            is_last = self._has_read.is_set() and self._stopping.is_set()
            self._asked_at = time.monotonic()
            lines = self._read()
            self._took_s = max(self._took_s, time.monotonic() - self._asked_at)
            self._asked_at = math.inf
            if self._is_given_up:  # another session may be running by now
                return
            if lines:
                _marks.send_readings(self.name, lines)
            self._has_read.set()
            if is_last:
                return
            now = time.monotonic()
            due += self.interval_s * ((now - due) // self.interval_s + 1)
            self._stopping.wait(due - now)

    def _read(self) -> str:
        try:
            reading = self.sensor.read()
            values = reading if isinstance(reading, Mapping) else {self.name: reading}
            return "".join(self._line(*item) for item in values.items())
        except BaseException as error:
            try:
                cause = " ".join(str(error)[:500].split())
            except Exception:
                cause = ""
            return f"! {type(error).__name__}: {cause}\n"

    def _line(self, name: object, value: SupportsFloat | None) -> str:
        if value is None:
            return ""
        if not isinstance(value, SupportsFloat):
            return f"! read() gave a {type(value).__name__}; return a number\n"
        if not math.isfinite(number := float(value)):
            return f"! read() gave {number}; return a finite number, or None for no reading\n"
        return f"{_word(str(name))} {number!r} {self._suffix}\n"

    def start(self) -> None:
        self._thread.start()

    def await_first(self, since: float) -> None:
        """A total is given longer, since it misses all the work before its first reading."""
        is_total = self.sensor.kind != "gauge" and self.sensor.unit != "W"
        self._has_read.wait(since + (PATIENCE_S if is_total else PROMPT_S) - time.monotonic())

    def is_slow(self) -> bool:
        return max(self._took_s, time.monotonic() - self._asked_at) >= PROMPT_S

    def ask_for_last(self) -> None:
        self._stopping.set()

    def await_last(self, deadline: float) -> None:
        """Waiting lengthens the recording. One long stuck gets only the time to take the GIL."""
        usual_s = 3 * self._took_s
        stuck_at = self._asked_at + max(usual_s, PATIENCE_S)
        deadline = min(deadline, max(stuck_at, time.monotonic() + PROMPT_S))
        if self._thread.is_alive():
            self._thread.join(deadline - time.monotonic())
        self._is_given_up = True
        if (waited_s := time.monotonic() - self._asked_at) >= max(usual_s, PATIENCE_S / 2):
            cause = f"! read() had not returned after {waited_s:.1f} s; give it a timeout\n"
            _marks.send_readings(self.name, cause)


def start_readers(readers: Sequence[Reader]) -> None:
    for reader in readers:
        reader.start()
    since = time.monotonic()
    for reader in readers:
        reader.await_first(since)


def stop_readers(readers: Sequence[Reader]) -> None:
    """The prompt ones go on while the slow ones are awaited, or they would all end in a gap."""
    slow = [reader for reader in readers if reader.is_slow()]
    try:
        _stop_together(slow)
    finally:
        _stop_together([reader for reader in readers if reader not in slow])


def _stop_together(readers: Sequence[Reader]) -> None:
    for reader in readers:
        reader.ask_for_last()
    deadline = time.monotonic() + PATIENCE_S
    for reader in readers:
        reader.await_last(deadline)
