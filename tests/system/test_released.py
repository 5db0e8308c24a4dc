"""What has been released keeps working. Add to released.json; take nothing out of it."""

import json
import re
from pathlib import Path

import pytest
from rig import BUILD, execute, jobmeter
from snippets import run

pytestmark = pytest.mark.uninstrumented
RELEASED = Path(__file__).with_name("released.json")
PYTHON_NAMES = """
    import inspect, json, jobmeter.torch

    def describe(thing):
        if inspect.isclass(thing):
            names = {*dir(thing), *getattr(thing, "__dataclass_fields__", ())} - {*dir(Exception)}
            return sorted(name for name in names if name[0] != "_")
        return []

    def parameters(function):
        try:
            return [name for name in inspect.signature(function).parameters if name != "self"]
        except (TypeError, ValueError):
            return []

    found = {"torch": jobmeter.torch.__all__}
    for name in dir(jobmeter):
        thing = getattr(jobmeter, name)
        is_result = hasattr(thing, "__dataclass_fields__")
        found[name] = describe(thing)
        calls = {} if is_result else {name: thing}
        calls.update((f"{name}.{member}", getattr(thing, member, None)) for member in found[name])
        found.update((f"{key}()", own) for key, call in calls.items() if (own := parameters(call)))
    print(json.dumps({name: " ".join(words) for name, words in found.items()}))
"""


def c_symbols():
    symbols = ["nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "lib/libjobmeter.so"]
    return execute(*symbols).stdout.split()


def python_names():
    return json.loads(run(PYTHON_NAMES))


def options():
    commands = re.findall(r"^  ([a-z]+)  ", jobmeter("--help").stdout, re.M)
    pattern = re.compile(r"^  (?:(-.), |    )(--[a-z-]+)", re.M)
    helps = {command: jobmeter(command, "--help").stdout for command in commands}
    return {
        command: " ".join(sorted(name for both in pattern.findall(text) for name in both if name))
        for command, text in helps.items()
    }


@pytest.mark.parametrize("part", [c_symbols, python_names, options])
def test_names_are_those_that_were_released(part):
    assert part() == json.loads(RELEASED.read_text())[part.__name__]
