"""Writing plans of experiments, and reading what they leave."""

import csv
import json
import textwrap
from pathlib import Path

from rig import jobmeter

HOME = Path("plan.experiment")


def write_plan(*parts, name="plan.toml"):
    Path(name).write_text("\n".join(textwrap.dedent(part).strip() for part in parts) + "\n")


def experiment(*options, code=0, **keywords):
    result = jobmeter("experiment", "plan.toml", *options, **keywords)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def results(home=HOME):
    return json.loads(Path(home, "results.json").read_text())


def csv_rows(name, **options):
    with open(name, newline="") as file:
        return list(csv.DictReader(file, **options))


def lines_of(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []
