"""Why a rank is slow, and which one hangs, in shards that are made by hand."""

import struct

import pytest
from rig import report, shard_files
from shards import END, Shard, ns, pack_run
from verdicts import culprits, stragglers

NAMES = ["step", "work", "sum", "gc", "checkpoint"]
STEP, WORK, SUM, GC, CHECKPOINT = range(1, 6)
BEGIN, BEGIN_STEP, COUNT, PROPERTY, KIND = 0, 3, 6, 11, 1
STEPS = 20


def step(number, work_s, phase=WORK):
    """A second in which a rank works, and then waits for the others."""
    return [
        (number, BEGIN_STEP, STEP, 2 if number else 0),
        (number, BEGIN, phase),
        (number + work_s, END, 0),
        (number + work_s, BEGIN, SUM),
        (number + work_s, PROPERTY, KIND, 2),
        (number + 1, END, 0),
        (number + 1, END, 2),
    ]


def rank_shard(rank, marks, end=STEPS, world_size=3):
    shard = Shard(f"s{rank}", 0, end, f"n{rank}", 1000 * rank, rank=rank, world_size=world_size)
    shard.frames[0]["machine"] = {"cpu_count": 2}
    return shard.marks(NAMES, *marks)


def steps(work_s=0.4, phase=WORK):
    return [mark for number in range(STEPS) for mark in step(number, work_s, phase)]


def rate(shard, name, per_s, **labels):
    return shard.series(name, {0: 0, STEPS: STEPS * per_s}, labels=labels)


def level(shard, name, value, **labels):
    return shard.series(name, dict.fromkeys((0, STEPS), value), counter=False, labels=labels)


def thread(shard, on_cpu, queued):
    (marks,) = [frame for frame in shard.frames if frame["kind"] == "marks"]
    marks["threads"][0]["cpu"] = pack_run([0, ns(on_cpu * STEPS)])
    marks["threads"][0]["queued"] = pack_run([0, ns(queued * STEPS)])


def gpu(shard, slow):
    level(shard, "gpu.process_memory_bytes", 1e9, gpu="1", pid="7")
    level(shard, "gpu.frequency_hz", 3e8, gpu="0")
    level(shard, "gpu.frequency_hz", 1e9 if slow else 2e9, gpu="1")
    level(shard, "gpu.throttled", slow, gpu="1", reason="thermal")


def paging(shard, slow):
    level(shard, "process.blocked", 0.35 * slow, pid="7")
    rate(shard, "process.major_faults", 900 * slow, pid="7")


# Rank 1 works 0.8 s of each second, and its peers 0.4 s.
SYMPTOMS = [
    ("contention", "40", lambda s, slow: thread(s, 0.4, 0.4 * slow)),
    ("contention", "hypervisor", lambda s, slow: rate(s, "cpu.steal_s", 0.7 * slow)),
    ("throttling", "quota", lambda s, slow: rate(s, "cgroup.throttled_s", 0.4 * slow, pid="7")),
    ("cpu_clock", "1.50 GHz", lambda s, slow: level(s, "cpu.frequency_hz", 3e9 / (1 + slow))),
    ("gpu_clock", "thermal", gpu),
    ("io_wait", "I/O", lambda s, slow: level(s, "process.blocked", 0.35 * slow, pid="7")),
    ("memory_pressure", "900", paging),
    (
        "memory_pressure",
        "memory",
        lambda s, slow: rate(s, "pressure.some_s", 0.3 * slow, resource="memory"),
    ),
    ("unknown", "slept", lambda s, slow: thread(s, 0.4, 0.1 * slow)),
    ("unknown", "No sensor", lambda s, _: rate(s, "cgroup.throttled_s", 0.4, pid="7")),
    ("unknown", "No sensor", lambda s, slow: thread(s, *[0.2 + 0.2 * slow] * 2)),
    ("unknown", "peers queued too, 80", lambda s, _: thread(s, 0.05, 0.8)),
]


@pytest.mark.parametrize(("cause", "evidence", "add"), SYMPTOMS)
def test_a_cause_is_named_only_if_it_accounts_for_the_excess(cause, evidence, add):
    for rank in range(3):
        shard = rank_shard(rank, steps(0.8 if rank == 1 else 0.4))
        add(shard, rank == 1)
        shard.write()
    (culprit,) = stragglers()["stragglers"]
    assert (culprit["rank"], culprit["host"], culprit["cause"]) == (1, "n1", cause)
    assert evidence in culprit["evidence"]


@pytest.mark.parametrize(("items", "cause"), [(300, "more_work"), (150, "unknown")])
def test_more_work_is_the_cause_if_it_is_half_of_a_large_slowdown(items, cause):
    for rank in range(3):
        amount = int.from_bytes(struct.pack(">d", items if rank == 1 else 100), "little")
        marks = steps(0.8 if rank == 1 else 0.1)
        counted = [(time, COUNT, WORK, amount) for time, kind, *_ in marks if kind == BEGIN_STEP]
        rank_shard(rank, sorted(marks + counted, key=lambda mark: mark[0])).write()
    assert stragglers()["stragglers"][0]["cause"] == cause


def test_a_wait_for_other_ranks_is_no_uneven_phase():
    for rank in range(3):
        marks = [mark for n in range(STEPS) for mark in step(n, 0.98 if n % 4 else 0.3)]
        rank_shard(rank, marks).write()
    assert "uneven_phase" not in [finding["kind"] for finding in report()["findings"]]


def test_nor_is_the_phase_that_holds_the_wait():
    for rank in range(3):
        marks = []
        for n in range(STEPS):
            end = n + (0.02 if n % 4 else 0.7)
            marks += [(n, BEGIN, WORK), (n, BEGIN, SUM), (n, PROPERTY, KIND, 2)]
            marks += [(end, END, 0), (end, END, 1)]
        rank_shard(rank, marks).write()
    assert "uneven_phase" not in [finding["kind"] for finding in report()["findings"]]


def test_garbage_collection_is_a_cause_and_the_waste_is_priced_by_all_hosts_power():
    for rank in range(3):
        shard = rank_shard(rank, steps(0.7 if rank == 2 else 0.1, GC))
        shard.energy("node", "node", {time: 100 * time for time in range(STEPS + 1)}).write()
    found = stragglers()
    assert found["stragglers"][0]["cause"] == "garbage_collection"
    assert (found["wasted_s"], found["wasted_j"]) == pytest.approx((15 * 0.4, 15 * 0.4 * 300))


def test_a_rank_whose_shard_is_missing_is_unknown():
    for rank in range(3):
        rank_shard(rank, steps()).write()
    assert stragglers()["verdict"] == "healthy"
    shard_files()[1].unlink()
    found = stragglers()
    assert (found["verdict"], found["unknown_ranks"]) == ("not_enough_data", [1])


def write_stuck(last_marks, ends=(100, 100, 100), stopped=None):
    """All ranks take the steps, and then as many marks of one more as they are given."""
    for rank, (marks, end) in enumerate(zip(last_marks, ends)):
        shard = rank_shard(rank, steps() + marks, end)
        if rank == stopped:
            shard.series("process.stopped", {21: 1, end: 1}, counter=False, labels={"pid": "7"})
        shard.write(is_running=True)


NEXT = step(STEPS, 0.4)
WORKING, WAITING, WAITING_AGAIN = NEXT[:2], NEXT[:5], NEXT + step(STEPS + 1, 0.4)[:5]
SAVING = step(STEPS, 0.4, CHECKPOINT)[:2]


@pytest.mark.parametrize(
    ("how", "named", "cause", "phase"),
    [
        ({"last_marks": [WAITING, WORKING, WAITING]}, 1, "unknown", "step/work"),
        ({"last_marks": [WAITING, WAITING_AGAIN, WAITING_AGAIN]}, 0, "unknown", "step/sum"),
        ({"last_marks": [WAITING] * 3, "stopped": 2}, 2, "stopped", "step/sum"),
        ({"last_marks": [WAITING] * 3, "ends": (100, 21, 100)}, 1, "lost", "step/sum"),
        ({"last_marks": [NEXT[:3], NEXT[:1], NEXT[:3]]}, 1, "unknown", "step"),
    ],
)
def test_the_rank_that_the_others_wait_for_is_named(how, named, cause, phase):
    write_stuck(**how)
    found = stragglers()
    (culprit,) = found["stragglers"]
    assert (found["verdict"], culprit["rank"], culprit["cause"]) == ("hang", named, cause)
    assert (culprit["phase"], culprit["last_step"]) == (phase, STEPS)


@pytest.mark.parametrize(
    ("how", "verdict"),
    [
        ({"last_marks": [WAITING] * 3}, "hang"),
        ({"last_marks": [WAITING, WORKING, WAITING], "ends": [28] * 3}, "healthy"),
        ({"last_marks": [SAVING, WAITING, WAITING]}, "healthy"),
        ({"last_marks": [[]] * 3}, "healthy"),
    ],
    ids=["all wait alike", "not for long", "one saves", "after the loop"],
)
def test_no_rank_is_named_without_a_sign_that_it_is_at_fault(how, verdict):
    write_stuck(**how)
    found = stragglers()
    assert (found["verdict"], culprits(found)) == (verdict, [])


@pytest.mark.parametrize(
    ("endings", "named"),
    [
        ([(WAITING, 1), (WAITING, 137), (WAITING, 1)], [(1, "died")]),
        ([(NEXT, 0), (WORKING, 137), (NEXT, 0)], [(1, "died")]),
        ([(WAITING, 143), ([], 0), (WAITING, 143)], [(1, "exited")]),
        ([(WAITING, 143)] * 3, []),
        ([([], 0), ([], 139), ([], 0)], []),
    ],
    ids=["others fail", "others give up", "leaves early", "all are ended", "crashes at exit"],
)
def test_a_rank_that_ends_is_named_if_it_left_the_others_behind(endings, named):
    for rank, (marks, code) in enumerate(endings):
        rank_shard(rank, steps() + marks, 21).write(code)
    assert [(one["rank"], one["cause"]) for one in stragglers()["stragglers"]] == named
