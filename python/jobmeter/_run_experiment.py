"""`jobmeter experiment`, from Python."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import numbers
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _experiment
from ._options import StrPath
from ._run_experiment_objects import Objects, check


@dataclasses.dataclass(frozen=True, repr=False)
class Experiment:
    """What results.json holds, and where the files are. It prints as the table of results."""

    directory: Path
    output_file: str  # in Expetator's layout
    cases: list[dict[str, Any]]
    best: list[dict[str, Any]]
    runs: list[dict[str, Any]]
    failed_runs: int
    idle_w: float | None
    _text: str

    def __repr__(self) -> str:
        return self._text.rstrip()


def _toml(value: object) -> str:
    if isinstance(value, (str, os.PathLike)):
        return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", r"\u007f")
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, numbers.Real):
        return str(int(value) if isinstance(value, numbers.Integral) else float(value))
    if isinstance(value, Mapping):
        pairs = (f"{_toml(k)} = {_toml(v)}" for k, v in value.items() if v is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_toml, value))}]"
    raise TypeError(f"{value!r} cannot be in a plan; give a str, a number, a list or a dict")


def _read_plan(name: str, keys: dict[str, Any]) -> _experiment.Plan:
    given = {key: value for key, value in keys.items() if value is not None}
    if not name.lower().endswith(".toml"):
        lines = (f"{_toml(key)} = {_toml(value)}\n" for key, value in given.items())
        plan = _experiment.parse_plan("".join(lines))
        plan.name = name
        return plan
    if given:
        raise TypeError(f"{next(iter(given))} does not go with a plan's file; put it in {name}")
    return _experiment.read_plan_file(name)


class _Ended(BaseException):
    pass


@contextlib.contextmanager
def _deferred_ending() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the interpreter, but only after the clean-ups."""

    def interrupt(number: int, _: object) -> None:
        raise _Ended(number)

    is_main = threading.current_thread() is threading.main_thread()
    ours = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    try:
        with contextlib.ExitStack() as handlers:
            for number in ours if is_main else ():
                handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
    except _Ended as ended:
        signal.raise_signal(ended.args[0])
        raise


def _write(text: str) -> None:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()


def run_experiment(
    name: StrPath,
    benchmarks: Iterable[Any] = (),
    leverages: Iterable[Any] = (),
    monitors: Iterable[Any] = (),
    sweep: bool = False,
    times: int | None = None,
    *,
    hosts: str | Iterable[str] | None = None,
    ssh: str | None = None,
    output: StrPath | None = None,
    force: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
    **keys: Any,
) -> Experiment | None:
    """Runs an experiment, or the rest of it. A dry run prints its runs, and returns None.

    `name` is a plan's .toml file, or else a name. Benchmarks, leverages and monitors are objects
    with Expetator's methods, or dicts with the keys of a plan's tables. `keys` are a plan's other
    keys, such as warmup=1, and `times` is its repeats. `sweep` does nothing, as in Expetator.
    """
    if times is not None and keys.setdefault("repeats", times) != times:
        raise TypeError("times and repeats are the same thing; give one of them")
    things = []
    for kind, key, given in (
        ("benchmark", "benchmark", list(benchmarks)),
        ("leverage", "setting", list(leverages)),
        ("monitor", "monitor", list(monitors)),
    ):
        keys.setdefault(key, [each for each in given if isinstance(each, Mapping)] or None)
        things.append([each for each in given if not isinstance(each, Mapping)])
        check(kind, things[-1])
    plan = _read_plan(name := os.fspath(name), keys)
    place = _experiment.make_place(
        plan,
        hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts),
        ssh,
        Path(__file__).absolute().parent / "bin/jobmeter",
        _experiment.default_output(plan) if output is None else Path(output),
    )
    prefix = Path(name).absolute() if plan.name == name else place.output / plan.name
    with _deferred_ending(), contextlib.closing(Objects(plan, place)) as objects:
        objects.add(*things)
        if dry_run:
            print(_experiment.describe_plan(plan, place, force), end="")
            return None
        document, text = _experiment.run_plan(
            plan,
            place,
            force,
            prefix,
            _write,
            sys.stderr is not None and sys.stderr.isatty(),
            quiet,
            lambda file: setattr(objects, "output_file", str(file)),
        )
    results = json.loads(document)
    fields = (results[key] for key in ("cases", "best", "runs", "failed_runs", "idle_w"))
    cases, best, runs, failed_runs, idle_w = fields
    return Experiment(
        place.output, objects.output_file, cases, best, runs, failed_runs, idle_w, text
    )
