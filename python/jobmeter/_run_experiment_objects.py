"""Benchmarks, leverages and monitors with Expetator's methods, as parts of a plan."""

from __future__ import annotations

import contextlib
import math
import os
import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ._errors import Error
from ._experiment import Place, Plan, Run
from ._run_experiment_executor import Executor

STAGING = "/tmp/bin"  # classes written for Expetator spell it out
METHODS = {
    "benchmark": ("names", "build", "run"),
    "leverage": ("available_states", "start", "stop"),
    "monitor": ("start", "stop"),
}


def check(kind: str, objects: Iterable[Any]) -> None:
    for thing in objects:
        if isinstance(thing, type):
            raise TypeError(f"{thing.__name__} is a class; give an instance of it")
        if missing := [name for name in METHODS[kind] if not hasattr(thing, name)]:
            raise TypeError(f"{thing!r} is no {kind}; give a dict, or add {', '.join(missing)}")


def label(value: object) -> str:
    """It is the same in each interpreter, or an experiment could not be resumed."""
    text = str(getattr(value, "__name__", value) if callable(value) else value)
    return re.sub(r" at 0x[0-9a-f]+", "", text).encode(errors="replace").decode()


class Objects:
    """It is also the `experiment` that a monitor's save() gets."""

    def __init__(self, plan: Plan, place: Place) -> None:
        self.executor = Executor(place)
        self.output_file = ""
        self._plan = plan
        self._output = place.output
        self._names: set[tuple[str, str]] = set()
        self._made_staging = False

    def add(self, benchmarks: list[Any], leverages: list[Any], monitors: list[Any]) -> None:
        """Builds them, since only then do they know their parameters and states."""
        if not (benchmarks or leverages or monitors):
            return
        with contextlib.suppress(FileExistsError):
            os.mkdir(STAGING)
            self._made_staging = True
        for thing in [*monitors, *leverages]:
            if hasattr(thing, "build"):
                thing.build(self.executor)
        for monitor in monitors:
            self._add_monitor(monitor)
        for leverage in leverages:
            self._add_leverage(leverage)
        for suite in benchmarks:
            parameters = suite.build(self.executor)
            for name in sorted(suite.names):
                self._add_benchmark(suite, name, list(parameters[name]))
        if os.path.isdir(STAGING) and os.lstat(STAGING).st_uid == os.geteuid():
            self.executor.sync(STAGING)

    def close(self) -> None:
        self.executor._close()
        if self._made_staging:
            with contextlib.suppress(OSError):
                os.rmdir(STAGING)

    def _unique(self, kind: str, name: str) -> str:
        candidate, copy = name, 1
        while (kind, candidate) in self._names:
            candidate = f"{name}-{(copy := copy + 1)}"
        self._names.add((kind, candidate))
        return candidate

    def _guarded(
        self, step: Callable[[Run, int], object], strict: bool = False
    ) -> Callable[[Run, int], str | None]:
        """If it is strict, a command that fails in it fails it too."""

        def call(run: Run, choice: int) -> str | None:
            self.executor._failures_raise = strict
            try:
                step(run, choice)
            except Exception as error:
                if run.directory:
                    log = Path(self._output, run.directory, "traceback.log")
                    with contextlib.suppress(OSError), log.open("a", errors="replace") as file:
                        traceback.print_exc(file=file)
                cause = "failed" if isinstance(error, Error) else f"raised {type(error).__name__}"
                return label(f"{cause}: {error}")
            return None

        return call

    def _add_monitor(self, monitor: Any) -> None:
        save = getattr(monitor, "save", lambda *_: None)
        self._plan.add_monitor(
            self._guarded(lambda *_: monitor.start()),
            self._guarded(lambda *_: monitor.stop()),
            self._guarded(lambda run, _: save(self, run.full_name, run.start_s)),
            self._unique("monitor", type(monitor).__name__),
        )

    def _add_leverage(self, leverage: Any) -> None:
        states = list(leverage.available_states())
        name = self._unique("leverage", type(leverage).__name__.lower())
        if not states:
            raise Error(f"the leverage {name} has no available states; leave it out")

        def start(run: Run, choice: int) -> None:
            leverage.start(states[choice])
            columns = [(name, label(states[choice]))]
            if hasattr(leverage, "get_labels"):
                columns = list(zip(leverage.get_labels(), leverage.state_to_str().split()))
            run.states = [*run.states, *columns]

        def stop(run: Run, _: int) -> None:
            stem = f"{self.executor.hostnames[0]}_{run.full_name}_{run.start_s}"
            pattern = "_%s/".join(part.replace("%", "%%") for part in (self.output_file, stem))
            leverage.stop(pattern if run.directory else None)

        labels = [label(state) for state in states]
        self._plan.add_setting(self._guarded(start, True), self._guarded(stop, True), name, labels)

    def _add_benchmark(self, suite: Any, name: str, parameters: list[Any]) -> None:
        def measure(run: Run, choice: int) -> None:
            parameter = parameters[choice]
            given = parameter() if callable(parameter) else parameter
            value, full_name = suite.run(name, given, self.executor)
            run.full_name, run.value = label(full_name), label(value).strip()
            if not run.value:
                raise Error("run() returned an empty value")
            with contextlib.suppress(ValueError):
                run.result = number if math.isfinite(number := float(run.value)) else None

        self._plan.add_benchmark(
            self._guarded(measure, True),
            self._unique("benchmark", name),
            [label(parameter) for parameter in parameters],
            getattr(suite, "unit", ""),
            getattr(suite, "better", "lower") == "higher",
        )
