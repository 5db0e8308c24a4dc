"""Host lists, the tournament, the verdicts and the reports, on loopback addresses.

A stand-in for ssh runs each login here, and one for iperf3 gives the rates that a test sets.
"""

import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from netchecks import checked, faults_of
from rig import assert_refused, flowed, jobmeter, require
from snippets import assert_failures, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only 127.0.0.1 answers")

SSH = """#!/bin/sh
for word; do host=$command; command=$word; done
echo "Welcome to $host"
echo "$host" >> logins
case " $DOWN " in *" $host "*) echo "ssh: <b>no route</b> to $host" >&2; exit 255;; esac
case " $HUNG " in *" $host "*) exec sleep 600;; esac
case " $BARE " in *" $host "*) PATH=$PWD/bare;; esac
HOST=$host exec /bin/sh -c "$command"
"""
IPERF = """#!/bin/sh
if [ "$1" = --server ]; then
  [ "$HOST" = "$BUSY" ] && { echo "Address already in use" >&2; exit 1; }
  echo listening; exec sleep 600
fi
echo "${HOST##*.}>${2##*.}" >> transfers
rate=1e9; . ./rates
[ $rate = none ] && echo '{"error": "Connection reset"}' && exit
echo "{\\"end\\": {\\"sum_received\\": {\\"bits_per_second\\": $rate}}}"
"""


@pytest.fixture(autouse=True)
def _stand_ins(_workplace, monkeypatch):
    for directory in ("bin", "bare"):
        Path(directory).mkdir()
    Path("bare/sleep").symlink_to(shutil.which("sleep"))
    for name, script in (("ssh", SSH), ("iperf3", IPERF)):
        Path("bin", name).write_text(script)
        Path("bin", name).chmod(0o755)
    Path("rates").touch()
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")


def host(number):
    return f"127.0.0.{number}"


def set_rates(*cases):
    """Each is a shell's case for "SENDER>RECEIVER", by their last numbers."""
    Path("rates").write_text(f'case "${{HOST##*.}}>${{2##*.}}" in {";; ".join(cases)};; esac')


def check(count, *options, **env):
    hosts = ["--hosts", f"127.0.0.[1-{count}]"] if count else []
    result = jobmeter("netcheck", *hosts, "--report", "net.json", *options, env=env)
    return checked(result, Path("net.json").read_text()), result.stdout


def names(*options, **env):
    network, _ = check(0, "--no-bandwidth", *options, **env)
    return [node["name"] for node in network["nodes"]]


def test_hosts_come_from_a_list_a_file_slurm_or_oar():
    three = [host(number) for number in (1, 2, 7)]
    assert names("--hosts", "127.0.0.[1-2, 7]:4, 127.0.0.1") == three
    Path("hosts").write_bytes(
        b"\xef\xbb\xbf# rack 1\r\n127.0.0.1 Slots = 4 max_slots=8\r\n\r\n"
        b"\t127.0.0.2:2 # new\r\n127.0.0.1\r\n127.0.0.7"
    )
    assert names("--host-file", "hosts") == three
    assert names(OAR_NODE_FILE="hosts") == three
    assert names("--ssh", "ssh", SLURM_JOB_NODELIST="127.0.0.[1-2,7]") == three
    ranges = ["r1n09", "r1n10", "r2n09", "r2n10"]
    assert names("--hosts", "r[1-2]n[09-10]", DOWN=" ".join(ranges)) == ranges


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "no hosts to check"),
        (["--hosts=-oProxyCommand=x"], "not a host name"),
        (["--hosts", "a;b"], "not a host name"),
        (["--hosts", "$(id)"], "not a host name"),
        (["--hosts", "n[1-"], "not a host name"),
        (["--hosts", "n[4-1]"], "not a host name"),
        (["--hosts", "n[0-4294967295]"], "more than 65536"),
        (["--hosts", "n[1-2049]"], "up to 2048"),
        (["--hosts", "n:many"], "slots"),
        (["--hosts", "localhost,127.0.0.2"], "as localhost"),
        (["--host-file", "absent"], "cannot read absent"),
        (["--host-file", "titled"], "titled, line 1: 'hosts' follows a name"),
        (["--hosts", "127.0.0.1", "--host-file", "titled"], "give one"),
        (["--hosts", "127.0.0.1", "--ssh", "ssh 'open"], "not a command"),
        (["--max-latency", "100"], "no unit"),
        (["--min-bandwidth", "10"], "not a bandwidth"),
        (["--min-bandwidth", "1GB/s", "--no-bandwidth"], "give one"),
        (["--count", "0"], "from 1 to"),
        (
            ["--hosts", "127.0.0.1", "--report", "net.md"],
            "writes no .md file; use text, json or html",
        ),
        (["127.0.0.1"], "--hosts"),
    ],
)
def test_a_mistake_is_refused_before_any_login(options, words):
    Path("titled").write_text("Our hosts\n127.0.0.1\n")
    assert_refused(jobmeter("netcheck", *options), 2, words)
    assert not Path("logins").exists()


@pytest.mark.parametrize(
    ("count", "cases", "expected"),
    [
        (3, ["2\\>*|*\\>2) rate=1e8"], {(2,): "low_bandwidth"}),
        (5, ["*\\>4) rate=1e8"], {(4,): "low_bandwidth"}),
        (4, ["[34]\\>*|*\\>[34]) rate=1e8"], {(3,): "low_bandwidth", (4,): "low_bandwidth"}),
        (4, ["1\\>[23]) rate=1e8"], {(1, 2): "low_bandwidth", (1, 3): "low_bandwidth"}),
        (4, ["2\\>*|*\\>2) rate=none", "3\\>4) rate=none"], {(2,): "blocked", (3, 4): "blocked"}),
        (2, ["2\\>1) rate=1e8"], {(1, 2): "low_bandwidth"}),
        (3, ["*) rate=9e6"], dict.fromkeys([(1,), (2,), (3,)], "low_bandwidth")),
        (4, ["1\\>*) rate=6e8"], {}),
    ],
)
def test_nodes_and_links_are_blamed_rightly(count, cases, expected):
    set_rates(*cases)
    network, _ = check(count)
    assert faults_of(network) == {tuple(map(host, ends)): kind for ends, kind in expected.items()}


def test_only_a_suspect_is_measured_again_and_it_may_clear_itself():
    set_rates("1\\>2) [ -e once ] || rate=1e7; touch once")
    network, _ = check(5)
    assert network["healthy"]
    every = [f"{a}>{b}" for a in range(1, 6) for b in range(1, 6) if a != b]
    assert Counter(Path("transfers").read_text().split()) == Counter([*every, "1>2"])


def test_the_users_limits_hold_for_hosts_that_are_all_alike():
    network, text = check(3, "--min-bandwidth", "0.25 GB/s", "--max-latency", "1us")
    assert faults_of(network) == {(host(n),): "high_latency low_bandwidth" for n in (1, 2, 3)}
    assert "receives 1.00 Gbit/s, and the limit is 2.00 Gbit/s." in flowed(text)


def test_what_cannot_be_measured_is_not_and_fails_only_a_limit():
    network, text = check(4, BARE=host(2), BUSY=host(3))
    assert network["healthy"]
    assert network["bandwidth_bits_per_s"][0] == [None, None, None, 1e9]
    assert "Bandwidth was not measured on 127.0.0.2: iperf3 is not on the PATH" in text
    assert "on 127.0.0.3: iperf3 exited with 1: Address already in use" in flowed(text)
    network, text = check(2, "--min-bandwidth", "1Mbps", BARE=host(2))
    assert not network["healthy"]
    assert "bandwidth not measured" in text


def test_a_login_that_hangs_is_given_up():
    network, _ = check(0, "--hosts", host(2), "--timeout", "0.2s", HUNG=host(2))
    assert network["findings"][0]["message"] == "127.0.0.2 could not be reached in time."


def test_a_dozen_hosts_are_shown_as_signs():
    _, text = check(12, "--partners", 11, "--no-bandwidth", DOWN=host(3))
    rows = [line[24:] for line in text.splitlines() if line[5:13] == "127.0.0."]
    assert rows[:3] == [" .X.........", ". X.........", "XX XXXXXXXXX"]


@pytest.mark.uninstrumented
def test_many_hosts_are_sampled_and_the_page_names_the_bad_one():
    from playwright.sync_api import sync_playwright

    require(shutil.which("chromium"), "Chromium")
    network, text = check(80, "--no-bandwidth", "--report", "net.html", DOWN=host(77))
    assert faults_of(network) == {(host(77),): "unreachable"}
    assert set(Counter(link["source"] for link in network["links"]).values()) == {8}
    assert "Only 320 of the 3,160 pairs were tried" in text
    assert len(text.splitlines()) < 15
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        ).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("net.html").resolve().as_uri())
        assert len(requests) == 1
        assert page.inner_text("h1") == "1 bad node: 127.0.0.77."
        assert "<b>no route</b>" in page.inner_text("#overview li")
        assert page.locator("#latency rect.lost").count() == 16
        assert page.locator("#latency .failed text").all_text_contents() == [host(77)] * 2
        assert page.inner_text("#hosts tbody td") == host(77)


@pytest.mark.uninstrumented
def test_python_gets_typed_results():
    set_rates("2\\>*) rate=1e8")
    code = """
        hosts = [f"127.0.0.{n}" for n in (1, 2, 3)]
        net = jobmeter.netcheck(hosts, ssh=["ssh", "-F", "a b"], max_latency_s=1, report="n.txt")
        print(bool(net), net.bad_nodes, net.nodes["127.0.0.2"].faults, net.max_latency_s)
        print(net.links["127.0.0.2", "127.0.0.3"].bandwidth_bits_per_s, net.latency_s[0][0])
    """
    assert run(code) == "False ('127.0.0.2',) ('low_bandwidth',) 1.0\n100000000.0 None\n"
    assert Path("n.txt").read_text().startswith("1 bad node")
    assert_failures(
        {
            "jobmeter.netcheck('a;b')": "Error: --hosts: 'a;b' is not a host name",
            "jobmeter.netcheck([])": "Error: --hosts: the value is empty",
            "jobmeter.netcheck('127.0.0.1', report='no/n.html')": "Error: cannot write no/n.html",
        }
    )
