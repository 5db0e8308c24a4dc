"""Reading the network check's results."""

import json

import jsonschema
from rig import SOURCE

SCHEMA = jsonschema.Draft7Validator(json.loads((SOURCE / "docs/netcheck.schema.json").read_text()))


def checked(result, text=None):
    """The JSON, which agrees with its schema, with itself and with the exit status."""
    assert result.stderr == ""
    network = json.loads(text or result.stdout)
    SCHEMA.validate(
        {key: value[:30] if isinstance(value, list) else value for key, value in network.items()}
    )
    assert result.returncode == (0 if network["healthy"] else 1)
    named = [[name] for name in network["bad_nodes"]] + network["bad_links"]
    assert {tuple(hosts) for hosts in named} == set(faults_of(network))
    return network


def faults_of(network):
    faults = {}
    for finding in network["findings"]:
        faults.setdefault(tuple(finding["hosts"]), []).append(finding["kind"])
    return {hosts: " ".join(kinds) for hosts, kinds in faults.items()}
