"""Asking the real program which rank holds a job back."""

import json

import jsonschema
from rig import SOURCE, jobmeter

STRAGGLERS_SCHEMA = jsonschema.Draft7Validator(
    json.loads((SOURCE / "docs/stragglers.schema.json").read_text())
)


def stragglers(*arguments):
    result = jobmeter("stragglers", *(arguments or ["rec"]), "--format", "json")
    assert (result.returncode, result.stderr) == (0, "")
    found = json.loads(result.stdout)
    # Checking thousands of like rows would take longer than all the rest of a test.
    STRAGGLERS_SCHEMA.validate(
        {**found, "scores": found["scores"][:30], "ranks": found["ranks"][:30]}
    )
    return found


def culprits(found):
    return [culprit["rank"] for culprit in found["stragglers"]]
