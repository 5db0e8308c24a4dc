"""jobmeter watch: its figures, following a recording, the terminal, and the Prometheus file."""

import os
import re
import shutil
import signal
import struct
from pathlib import Path

import cbor2
import psutil
import pytest
import zstandard
from rig import (
    ACTOR,
    PROGRAM,
    Job,
    assert_refused,
    execute,
    flowed,
    jobmeter,
    report,
    require,
    start,
    wait_until,
)
from shards import Shard, ns, pack, pack_run, zigzags

HOSTILE = 'a"b\\c\nd\x1b[2J'


class Growing(Shard):
    """A shard that a test writes a piece at a time."""

    def __init__(self, name="a", end=20, **options):
        super().__init__(name, 0, end, **options)
        self.path, self.names = Path("rec", f"{name}.shard"), []

    def marks(self, *marks, client=1):
        """Each is (time, verb, name, number), for the verbs begin, step, end, count and gauge."""
        codes, arguments, step = [], [], 0
        for _, verb, name, number in marks:
            if name and name not in self.names:
                self.names.append(name)
                self.add("names", self.start, client=client, names=[name])
            kind = {"begin": 0, "end": 1, "step": 3, "count": 6, "gauge": 7}[verb]
            codes.append((self.names.index(name) + 1 if name else number) << 4 | kind)
            if verb == "step":
                arguments.append(zigzags([step, number])[1])
                step = number
            elif kind >= 6:
                arguments.append(int.from_bytes(struct.pack("<d", number), "big"))
        thread = {
            "client": client,
            "thread": 1,
            "codes": pack(codes),
            "times": pack(zigzags(ns(mark[0]) for mark in marks)),
            "arguments": pack(arguments),
        }
        self.add("marks", self.end, cuts=pack_run([ns(self.start), ns(self.end)]), threads=[thread])
        return self

    def ramp(self, name, rate, **fields):
        return self.series(name, {t: t * rate for t in range(self.end + 1)}, **fields)

    def level(self, name, value, **labels):
        return self.series(name, dict.fromkeys(range(self.end + 1), value), False, labels)

    def meter(self, name, kind, watts, origin="counter"):
        return self.energy(name, kind, {t: t * watts for t in range(self.end + 1)}, origin)

    def take(self):
        compress = zstandard.ZstdCompressor(write_checksum=True).compress
        frames, self.frames = self.frames, []
        return b"".join(compress(cbor2.dumps(frame)) for frame in frames)

    def flush(self, data=None):
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            file.write(data or self.take())
        return self

    def close(self, **ending):
        self.add("leave", self.end, client=1, time_ns=ns(self.end), **(ending or {"exit_code": 0}))
        self.add("end", self.end)
        return self.flush()


def busy_host(phase="forward", **options):
    """Two steps a second, 1.5 CPUs and 130 W, with step 39 in its phase for 0.25 s."""
    shard = Growing(**options).ramp("process.cpu_user_s", 1).ramp("process.cpu_system_s", 0.5)
    shard.level("process.memory_bytes", 1 << 30)
    shard.level("gpu.utilization", 1, gpu="0").level("gpu.utilization", 0.5, gpu="1")
    shard.level("gpu.memory_used_bytes", 1 << 30, gpu="0").level(
        "gpu.memory_used_bytes", 1 << 30, gpu="1"
    )
    shard.meter("package", "cpu", 100).meter("core", "core", 70).meter("dram", "dram", 30)
    marks = []
    for step in range(40):
        marks += [(step / 2, "step", "step", step), (step / 2, "count", "tokens", 100)]
        marks += [(step / 2 + 0.25, "end", None, 0)] * (step < 39)
    return shard.marks(*marks, (19.6, "gauge", "loss", 0.25), (19.75, "begin", phase, 0))


def cluster(hosts, ranks_each):
    for host in range(hosts):
        first = host * ranks_each
        shard = Growing(
            f"s{host}", host=f"node{host:02}", rank=first, world_size=hosts * ranks_each
        )
        shard.ramp("process.cpu_user_s", 2).meter("package", "cpu", 100)
        for client in range(1, ranks_each + 1):
            rank = first + client - 1
            if client > 1:
                shard.frames.append(
                    {**shard.frames[1], "client": client, "rank": rank, "pid": 100 + client}
                )
            step, phase = (6, "load") if rank == 777 else (7, "reduce")
            shard.names = []
            shard.marks((18, "step", "step", step), (19, "begin", phase, 0), client=client)
        shard.flush()


def once():
    result = jobmeter("watch", "rec", "--once")
    assert (result.returncode, result.stderr) == (0, "")
    assert "\x1b" not in result.stdout
    return flowed(result.stdout)


def metrics(path="m.prom"):
    """Each series, without the prefix and the labels that all share."""
    lines = Path(path).read_text().splitlines() if Path(path).exists() else []
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    shared = r'^jobmeter_|recording="rec",?|host="node",?|role="main",rank="0",?'
    found = {re.sub(shared, "", key).replace("{}", ""): float(value) for key, value in samples}
    assert len(found) == len(samples)
    return found


def follow():
    return Job(PROGRAM, "watch", "rec", "-i", "20ms", "--prometheus", "m.prom")


def wait_for(series, value):
    wait_until(lambda: metrics().get(series) == value)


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


class Terminal:
    """A shell in a tmux of the test's own."""

    def tmux(self, *words):
        env = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "ENV": ""}
        return execute("tmux", "-S", "tmux", "-f", "/dev/null", *words, env=env, check=True).stdout

    def watch(self, prefix=""):
        self.tmux("send-keys", f"stty -g >before; {prefix} jobmeter watch rec -i 50ms", "Enter")

    def wait_for(self, text, *options):
        return wait_until(
            lambda: text in (screen := self.tmux("capture-pane", "-p", *options)) and screen
        )

    def assert_restored(self):
        wait_until(
            lambda: self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}")
            == "011\n"
        )
        self.tmux("send-keys", "stty -g | cmp - before && echo as-$((1))-was", "Enter")
        self.wait_for("as-1-was")


@pytest.fixture
def terminal():
    require(shutil.which("tmux"), "tmux")
    terminal = Terminal()
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 30, "sh")
    yield terminal
    terminal.tmux("kill-server")


@pytest.mark.parametrize("key", ["q", "C-c", "C-z"])
def test_leaving_restores_the_terminal(terminal, key):
    busy_host(phase=HOSTILE).flush()
    terminal.watch()
    screen = terminal.wait_for("q quits", "-e")
    assert "\x1b[1m" in screen
    assert r'step/a"b\c\nd\x1b[2J' in screen
    terminal.tmux("send-keys", key)
    terminal.assert_restored()
    if key == "C-z":
        terminal.tmux("send-keys", "fg", "Enter")
        terminal.wait_for("q quits")


def test_the_end_of_the_job_leaves_its_last_state(terminal):
    shard = busy_host().flush()
    terminal.watch("NO_COLOR=1")
    assert "\x1b" not in terminal.wait_for("q quits", "-e")
    shard.close()
    assert "Ran 20.0 s on node and succeeded." in terminal.wait_for("More: jobmeter report rec")
    terminal.assert_restored()


def test_a_thousand_ranks_fit_any_size(terminal):
    cluster(64, 16)
    terminal.watch()
    terminal.wait_for("1,024 ranks at steps 6 to 7")
    screen = flowed(terminal.wait_for("more hosts"))
    assert "777 node48 6 1.00 s step/load" in screen
    assert "CPU 128 CPUs" in screen
    for columns, rows, text in (40, 12, "777     6"), (1, 1, "."), (200, 160, "node63"):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        terminal.wait_for(text)
    assert terminal.wait_for("q quits").startswith("job\n")
