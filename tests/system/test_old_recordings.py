"""What a release has stored opens, whole. These recordings are never made anew."""

from pathlib import Path

from pytest import approx
from rig import SOURCE, counts, jobmeter, metric, phases, report

RECORDINGS = SOURCE / "tests/recordings"


def test_a_recording_of_format_1_opens_whole():
    summary = report(RECORDINGS / "format-1")
    assert counts(summary) == {"step": 3, "step/work": 3, "step/task": 3, "worker": 5, "last": 0}
    assert (
        summary["run"]["complete"],
        summary["run"]["signal"],
        summary["ranks"][0]["last_step"],
    ) == (True, 9, 2)
    assert summary["energy"]["total_j"] == approx(15)
    assert (summary["work"][0]["total"], metric(summary, "loss")["last"]) == (96, 0.25)
    assert not any(summary["losses"].values())


def test_ranks_of_format_1_open_whole():
    summary = report(RECORDINGS / "format-1-ranks")
    in_steps = dict.fromkeys(["step", "step/work", "step/allreduce", "step/send"], 6)
    assert counts(summary) == {**in_steps, "call": 2, "call/queue": 2}
    assert phases(summary)["step/work"]["gpu_s"] == approx(0.012)
    assert phases(summary)["call/queue"]["total_s"] == approx(0.008)
    assert [(row["kind"], row["group"], row["bytes"]) for row in summary["communication"]] == [
        ("collective", "world", 6 * 4096),
        ("p2p", "world", 600),
    ]
    assert [rank["peer_group"] for rank in summary["stragglers"]["ranks"]] == ["stage0"] * 2
    assert summary["energy"]["total_j"] == approx(22.471508)
    assert not any(summary["losses"].values())
    jobmeter("export", RECORDINGS / "format-1-ranks", "--format=csv", "-o", "tables", check=True)
    (call,) = [line for line in Path("tables/spans.csv").read_text().splitlines() if ",r1," in line]
    assert '""model"":""small""' in call


def test_benchmarks_of_format_1_open_whole():
    summary = report(RECORDINGS / "format-1-benchmarks")
    hpl, osu = summary["benchmarks"]
    assert (hpl["flops_per_j"], hpl["passed"]) == (approx(56.9e9 / 100), True)
    assert [row["values"] for row in osu["rows"]] == [[4, 1.5], [1024, 3.75]]
    assert summary["verdict"]["message"].endswith("(whole node power of 1 host).")
