"""jobmeter watch: its figures, following a recording, and the Prometheus file."""

import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from rig import (
    ACTOR,
    PROGRAM,
    Job,
    assert_refused,
    execute,
    jobmeter,
    report,
    require,
    start,
    wait_until,
)
from shards import Shard
from watching import HOSTILE, Growing, busy_host, follow, metrics, once, wait_for


def test_the_view_has_the_present_figures():
    busy_host().flush()
    text = once()
    assert text.startswith("job Running for 20.0 s on node. CPU 1.50 CPUs " + "█" * 20)
    assert "Memory 1.00 GiB" in text
    assert f"GPU 75% {'▆' * 20} GPU memory 2.00 GiB" in text
    assert f"Power 130 W {'█' * 20} 2.60 kJ so far" in text
    assert "tokens 4,000 200 a second loss 0.250" in text
    assert "Rank Step Steps/s Open for Phase 0 39 2.00 250 ms step/forward" in text


def test_what_was_not_measured_has_no_row():
    Growing().ramp("process.cpu_user_s", 1).meter("stuck", "cpu", 0).flush()
    assert (
        once()
        == f"job Running for 20.0 s on node. CPU 1.00 CPUs {'█' * 20} More: jobmeter report rec"
    )


@pytest.mark.parametrize(
    ("meters", "row"),
    [
        ([("model", "cpu", 50, "estimated")], "Power (est.) 50.0 W"),
        ([("model", "cpu", 50, "estimated"), ("package", "cpu", 80)], "Power 80.0 W"),
        ([("bmc", "node", 300), ("package", "cpu", 80)], "Power 300 W"),
    ],
)
def test_power_follows_the_energy_tree(meters, row):
    shard = Growing()
    for meter in meters:
        shard.meter(*meter)
    shard.flush()
    assert row in once()


def test_two_recorders_and_a_copy_count_a_device_once():
    for name in "ab":
        Growing(name).meter("package", "cpu", 100).flush()
    shutil.copy("rec/a.shard", "rec/copy.shard")
    assert f"Power 100 W {'█' * 20} 2.00 kJ so far" in once()


def test_the_pace_of_a_hung_rank_falls():
    marks = [(1, "step", "step", 1), (1.5, "end", None, 0), (2, "step", "step", 2)]
    Growing(end=101).marks(*marks).flush()
    assert "0 2 0.02 99.0 s step" in once()


def test_hosts_clocks_need_not_agree():
    busy_host(name="a", host="early", rank=0, wall_offset=10**9).flush()
    busy_host(name="b", host="late", rank=1).flush()
    assert "Running for 20.0 s on 2 hosts as 2 ranks. CPU 3.00 CPUs" in once()


def test_a_failed_rank_shows_where_it_was():
    busy_host(name="a", host="one", rank=0).flush()
    busy_host(name="b", host="two", rank=1).close(signal=9)
    text = once()
    assert re.search("1 rank failed. ! Rank 1 on two was killed .* CPU 1.50 CPUs", text)
    assert "was killed by SIGKILL in step/forward" in text


def test_a_shard_that_does_not_grow_is_stale():
    os.utime(busy_host().flush().path, (0, 0))
    assert re.search("Stale: no new data for .* stale, last seen in step/forward", once())


def test_a_job_that_outlived_its_recorder_ends():
    os.utime(busy_host().flush().path, (0, 0))
    Shard("b", 21, 30).write()
    assert "Ran 29.0 s on node and succeeded." in once()


def test_a_link_to_the_textfile_stays_a_link():
    Growing().close()
    Path("real.prom").touch()
    Path("m.prom").symlink_to("real.prom")
    jobmeter("watch", "rec", "--prometheus", "m.prom", check=True)
    assert metrics("real.prom")["exit_code"] == 0


def test_a_growing_shard_is_live_whatever_its_files_time():
    shard = busy_host().flush()
    os.utime(shard.path, (0, 0))
    follow()
    wait_for('state{state="stale"}', 1)
    assert "step" not in metrics()
    shard.marks((20, "step", "step", 40)).flush()
    os.utime(shard.path, (0, 0))
    wait_for("step", 40)


def test_a_real_job_is_followed_from_before_its_start_to_its_end():
    watcher = Job(PROGRAM, "watch", "rec", "-i", "50ms")
    watcher.expect("Waiting for a recording in rec.")
    job = start("step 7 begin load say in await exit 3", "--power-model", "40:180").expect("in")
    assert any(re.search(r"0 +7 .* step/load", line) for line in watcher.stdout)
    job.proceed().finish()
    rest = watcher.stdout.read()
    assert watcher.wait() == 0
    assert "\x1b" not in rest
    assert "failed with exit code 3 in step/load\n\nMore: jobmeter report rec\n" in rest
    jobmeter("watch", "rec", "--prometheus", "m.prom", check=True)
    (energy_j,) = [value for key, value in metrics().items() if key.startswith("energy")]
    assert energy_j == report()["energy"]["total_j"]


def test_torn_tails_late_shards_and_replacements_are_picked_up():
    shard = busy_host().flush()
    watcher = follow()
    wait_for("step", 39)
    data = shard.marks((20, "step", "step", 40)).take()
    shard.flush(data[:-7])
    late = Growing("b", host="late", role="late").marks((1, "count", "tokens", 5)).flush()
    wait_for('work_total{name="tokens"}', 4005)
    assert metrics()["step"] == 39
    shard.flush(data[-7:])
    wait_for("step", 40)
    late.path.unlink()
    wait_for('work_total{name="tokens"}', 4000)
    longer = busy_host(end=30).marks((29, "count", "tokens", 1))
    Path("new").write_bytes(longer.take())
    Path("new").rename(shard.path)
    wait_for('work_total{name="tokens"}', 4001)
    longer.close()
    assert (watcher.finish(), watcher.returncode) == ("", 0)
    assert {key: value for key, value in metrics().items() if value} == {
        'state{state="ended"}': 1,
        "elapsed_seconds": 30,
        'energy_joules_total{estimated="false"}': pytest.approx(3900),
        'work_total{name="tokens"}': 4001,
    }


def test_a_refresh_reads_only_what_is_new():
    shard = busy_host()
    shard.add("padding", 0, bytes=os.urandom(8 << 20))
    shard.flush()
    watcher = psutil.Process(follow().pid)
    wait_for("step", 39)
    before = watcher.io_counters().read_chars
    shard.marks((20, "step", "step", 40)).flush()
    wait_for("step", 40)
    assert watcher.io_counters().read_chars - before < 1 << 20


def test_the_textfile_is_readable_and_is_not_left_looking_live():
    busy_host(phase=HOSTILE).flush()
    watcher = Job(PROGRAM, "watch", "rec/", "--prometheus", "m.prom", umask=0o077)
    wait_for('state{state="running"}', 1)
    live = metrics()
    assert live['power_watts{estimated="false"}'] == pytest.approx(130)
    assert live["gpu_utilization_ratio"] == live['value{name="loss"}'] * 3 == 0.75
    assert live[r'phase_open_seconds{phase="step/a\"b\\c\nd\\x1b[2J"}'] == 0.25
    watcher.terminate()
    assert (watcher.finish(), watcher.returncode) == ("", 128 + signal.SIGTERM)
    assert metrics()['state{state="unwatched"}'] == 1
    assert {"step", "job_busy_cpus"}.isdisjoint(metrics())
    assert Path("m.prom").stat().st_mode & 0o777 == 0o644
    assert sorted(os.listdir()) == ["m.prom", "rec"]


@pytest.mark.heavy
def test_promtool_accepts_the_textfile():
    require(shutil.which("promtool"), "promtool")
    busy_host(phase=HOSTILE, host=HOSTILE, role=HOSTILE).flush()
    start("count n 1 say in await", output="real").expect("in")
    wait_until(lambda: "CPU" in jobmeter("watch", "real", "--once").stdout)
    jobmeter("run", "-o", "done", ACTOR, "count n 1", check=True)
    for recording in "rec", "real", "done":
        jobmeter("watch", recording, "--once", "--prometheus", "m.prom", check=True)
        result = execute("promtool", "check", "metrics", input=Path("m.prom").read_text())
        assert (result.returncode, result.stderr) == (0, "")
        assert len(metrics()) > 7


@pytest.mark.parametrize(
    ("arguments", "code", "word"),
    [
        ([], 2, "one recording"),
        (["typo", "--once"], 1, "cannot open typo"),
        (["typo", "--once", "--prometheus", "m.prom"], 1, "cannot open typo"),
        (["file"], 1, "not a recording"),
        (["rec", "-i", "1us"], 2, "10ms"),
        (["rec", "--prometheus", "no/m.prom"], 1, "cannot write"),
        (["rec", "--prometheus", "pipe"], 1, "not an ordinary file"),
    ],
)
def test_refusals(arguments, code, word):
    Growing().close()
    Path("file").touch()
    os.mkfifo("pipe")
    assert_refused(jobmeter("watch", *arguments), code, word)
    assert not Path("m.prom").exists()
