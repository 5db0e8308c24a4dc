"""Communication and peer groups as C and C++ programs mark them."""

import pytest
from exports import export, table
from rig import ACTOR, assert_refused, execute, jobmeter, record

FACTS = ("phase", "kind", "group", "bytes", "peer_group")


def exported(recording="rec"):
    export("csv", "-o", f"{recording}.csv", recording=recording)
    return table(f"{recording}.csv/spans.csv")


def peer_groups():
    return {row["phase"]: row["peer_group"] for row in exported()}


def test_the_facts_reach_a_csv_file_and_come_back():
    record(
        'peers "stage, 1" begin work begin sum communication sum 1 "" 4096 end sum '
        'begin send communication send 2 "=row 名" 0 end send '
        'begin late begin inner end inner communication late 3 "" -1 end late '
        "begin other thread [ communication other 2 pair 7 ] join end other "
        "begin twice communication twice 2 pair -1 communication twice 2 pair 9 end twice "
        'begin odd communication odd 9 "" -1 end odd end work '
        'past async "" 0.001 0.002 communication async 1 pair 5000000000 end async '
        'operation all 1 "" -1 operation some 2 pair 64 operation idle 3 "" -1'
    )
    rows = exported()
    assert {row["peer_group"] for row in rows} == {"stage, 1"}
    assert {row["phase"]: (row["kind"], row["group"], row["bytes"]) for row in rows} == {
        "work": ("compute", "", ""),
        "sum": ("collective", "", "4096"),
        "send": ("p2p", "'=row 名", "0"),
        "late": ("wait", "", ""),
        "inner": ("compute", "", ""),
        "other": ("p2p", "pair", "7"),
        "twice": ("p2p", "pair", "9"),
        "odd": ("compute", "", ""),
        "async": ("collective", "pair", "5000000000"),
        "all": ("collective", "", ""),
        "some": ("p2p", "pair", "64"),
        "idle": ("wait", "", ""),
    }
    assert jobmeter("import", "rec.csv/spans.csv", "-o", "back").returncode == 0
    facts = [sorted([row[key] for key in FACTS] for row in all) for all in (rows, exported("back"))]
    assert facts[0] == facts[1]


def test_no_fact_is_lost_at_the_end_of_a_block():
    summary = record("repeat 3000 [ operation sum 1 row 8 spans 1 a ]")
    sums = [(row["kind"], row["group"], row["bytes"]) for row in exported() if row["phase"] != "a"]
    assert sums == [("collective", "row", "8")] * 3000
    assert not any(summary["losses"][key] for key in ("dropped_values", "damaged_marks"))


def test_outside_a_recording_they_do_nothing():
    script = "peers a operation sum 1 row 8 begin a communication a 1 row 8 end a"
    result = execute(ACTOR, script)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("options", "env", "script", "group"),
    [
        ([], {}, "", ""),
        ([], {"JOBMETER_PEER_GROUP": "variable"}, "", "variable"),
        (["--peer-group", "option"], {"JOBMETER_PEER_GROUP": "variable"}, "", "option"),
        (["--peer-group", "option"], {}, "peers call", "call"),
        (["--peer-group", "option"], {}, "spans 1 a peers late", "late"),
        ([], {}, "peers " + "x" * 200, "x" * 127),
    ],
    ids=["none", "variable", "option", "call", "late", "long"],
)
def test_a_peer_group_reaches_the_process_and_its_forks(options, env, script, group):
    record(f"{script} spans 1 a fork [ spans 1 forked ] wait", *options, env=env)
    assert peer_groups() == {"a": group, "forked": group}


def test_a_sessions_peer_group_reaches_its_children_until_it_stops():
    child = f"shell \"{ACTOR} 'spans 1 child'\""
    script = f"start output=rec,peer-group=last spans 1 a {child} stop"
    script += ' shell "echo =$JOBMETER_PEER_GROUP"'
    assert execute(ACTOR, script).stdout.endswith("\n=\n")
    assert peer_groups() == {"a": "last", "child": "last"}


def test_a_long_peer_group_is_refused():
    assert_refused(jobmeter("run", "--peer-group", "x" * 128, "true"), 125, "peer group", "127")
    assert "peer group is too long" in execute(ACTOR, "start peer-group=" + "x" * 128).stdout
