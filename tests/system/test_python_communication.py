"""Communication that a Python program marks by hand."""

import csv

import pytest
from pytest import approx
from rig import counts, jobmeter, phases, report
from snippets import assert_failures, record, run

pytestmark = pytest.mark.uninstrumented


def operations(summary):
    return {
        (row["operation"], row["kind"], row["group"]): (row["count"], row["bytes"])
        for row in summary["communication"]
    }


def exported_spans():
    assert jobmeter("export", "rec", "--format", "csv", "-o", "tables").returncode == 0
    with open("tables/spans.csv") as file:
        return list(csv.DictReader(file))


def test_blocks_and_functions_have_their_kind_group_and_bytes():
    summary = record("""
        import asyncio, inspect, pickle

        @jobmeter.communication
        def barrier(): pass

        @jobmeter.communication("send", kind="p2p", group=3, bytes=lambda data, to: len(data))
        def send(data, to): return to

        @jobmeter.communication("fetch", kind="p2p", bytes=lambda size: size)
        async def fetch(size): return size

        swap = pickle.loads(pickle.dumps(jobmeter.communication("swap", group="row 1", bytes=8)))
        with jobmeter.phase("work"):
            barrier()
            assert (send(b"abc", 1), send(b"defg", to=2)) == (1, 2)
            assert inspect.iscoroutinefunction(fetch) and asyncio.run(fetch(5)) == 5
            for _ in range(2):
                with swap: pass
    """)
    assert operations(summary) == {
        ("barrier", "collective", None): (1, None),
        ("send", "p2p", "3"): (2, 7),
        ("fetch", "p2p", None): (1, 5),
        ("swap", "collective", "row 1"): (2, 16),
    }
    assert set(counts(summary)) == {"work", "work/barrier", "work/send", "work/fetch", "work/swap"}


def test_a_blocking_record_takes_its_time_from_the_phase_and_another_does_not():
    summary = record("""
        import time
        with jobmeter.phase("blocked"):
            time.sleep(0.03)
            jobmeter.record_communication("all_reduce", 0.02, bytes=1000)
        with jobmeter.phase("busy"):
            began = time.time()
            time.sleep(0.03)
            jobmeter.record_communication("put", 0.02, kind="p2p", start_s=began, blocking=False)
    """)
    found = phases(summary)
    assert set(found) == {"blocked", "blocked/all_reduce", "busy", "put"}
    assert found["blocked"]["self_s"] == approx(found["blocked"]["total_s"] - 0.02)
    assert found["busy"]["self_s"] == approx(found["busy"]["total_s"])
    assert operations(summary) == {
        ("all_reduce", "collective", None): (1, 1000),
        ("put", "p2p", None): (1, None),
    }


@pytest.mark.parametrize(
    "code",
    [
        "with jobmeter.Session('rec', peer_group=2), jobmeter.step(): pass",
        "with jobmeter.Session('rec'), jobmeter.Session(peer_group='2'), jobmeter.step(): pass",
        "with jobmeter.Session('rec'), jobmeter.step(): jobmeter.set_peer_group(2)",
    ],
)
def test_the_peer_group_is_recorded(code):
    run(code)
    assert [span["peer_group"] for span in exported_spans()] == ["2"]


def test_a_thread_that_works_for_another_is_blocked_inside_its_phase():
    """As autograd's thread for a GPU is."""
    run("""
        import threading
        from jobmeter._torch_spans import Blocked, Operation
        def wait(in_backward):
            Blocked(Operation("wait", "wait", None, None, False), in_backward).end()
        with jobmeter.Session("rec"), jobmeter.phase("backward"):
            for in_backward in (True, False):
                (thread := threading.Thread(target=wait, args=[in_backward])).start()
                thread.join()
    """)
    assert counts(report()) == {"backward": 1, "backward/wait": 1, "wait": 1}


def test_mistakes_are_named():
    assert_failures(
        {
            "communication('a', kind='ring')": "ValueError: kind is 'ring'; use 'collective', ",
            "communication('a', kind=None, bytes=len)": "ValueError: kind is None",
            "communication('a', group=object())": "TypeError: group must be a str or an int",
            "communication('a', bytes=-1)": "ValueError: bytes is negative",
            "communication('a', bytes=1.5)": "TypeError: 'float'",
            "communication('a', size=1)": "TypeError",
            "communication(1, bytes=len)": "TypeError: a name must be a str",
            "communication('a', bytes=len).__enter__()": "TypeError: bytes can be a function only",
            "communication('a', bytes=len)(lambda: (yield))": "TypeError: a generator has no one",
            "record_communication('a', -1)": "ValueError: duration_s is -1",
            "record_communication('a', 1, kind=1)": "ValueError: kind is 1",
            "jobmeter.set_peer_group(None)": "TypeError: a peer group must be a str or an int",
        },
        setup="from jobmeter import communication, record_communication",
    )
