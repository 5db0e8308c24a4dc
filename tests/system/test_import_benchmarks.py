"""HPL and OSU logs, alone and with power readings."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx
from rig import SAMPLES, assert_refused, gaps, jobmeter, report, require

UTC = {"TZ": "UTC"}
NOON = 1_700_049_600  # Wed Nov 15 12:00:00 2023
AROUND = range(-50, 151)
HPL_HEADER = "T/V                N    NB     P     Q               Time                 Gflops\n"
RESIDUAL = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   {} ...... {}\n"
OSU = "# OSU MPI Latency Test v7.5\n# Size    Latency (us)\n1    1.50\n2    1.75\n"


def hpl_log(residual="1.1e-03", word="PASSED", seconds="100.00", end="12:01:40"):
    """A solve of 400 Gflops that starts at noon."""
    return (
        f"{HPL_HEADER}WR11C2R4       39149   192     2     2    {seconds}    4.0000e+02\n"
        "HPL_pdgesv() start time Wed Nov 15 12:00:00 2023\n\n"
        f"HPL_pdgesv() end time   Wed Nov 15 {end} 2023\n\n" + RESIDUAL.format(residual, word)
    )


def power(watts_at, seconds=AROUND):
    return [{"timestamp": NOON + second, "power": watts_at(second)} for second in seconds]


def busy(second):
    return 500 if 0 < second <= 101 else 100


def imported(log, readings=None, env=UTC, warning=""):
    Path("a.log").write_text(log, newline="")
    if readings:
        Path("power.json").write_text(json.dumps(readings))
    files = ["a.log", "power.json"] if readings else ["a.log"]
    result = jobmeter("import", *files, "-o", "rec", "--force", env=env)
    assert result.returncode == 0, result.stderr
    assert warning in result.stderr if warning else result.stderr == ""
    return report()


def sample(name):
    require((SAMPLES / name).exists(), "the sample logs")
    return imported((SAMPLES / name).read_text())["benchmarks"]


def energy_gap(summary):
    (message,) = [gap["message"] for gap in summary["gaps"] if gap["kind"] == "benchmark_energy"]
    return message


@pytest.mark.parametrize(
    ("name", "runs", "gflops", "shape", "seconds", "passed"),
    [
        ("stackhpc/netlib.out", 1, 832.95, (115584, 192, 4, 8), 1235.92, True),
        ("stackhpc/intel-cascadelake.out", 1, 2510.37, (137472, 384, 1, 1), 689.96, True),
        ("virtualclient/arm.out", 2, 29.874, (8029, 400, 1, 2), 11.55, True),
        ("virtualclient/intel.out", 1, 668.032, (82081, 256, 1, 1), 551.89, True),
        ("perfkit/hpccoutf.txt", 1, 33.18, (39552, 192, 2, 2), 1243.10, True),
        ("perfkit/nvidia-hpl-fragment.out", 1, 417600, (376832, 1024, 4, 4), 85.42, None),
    ],
)
def test_real_hpl_logs(name, runs, gflops, shape, seconds, passed):
    results = sample(f"hpl/{name}")
    assert len(results) == runs
    first = results[0]
    assert (first["size"], first["block_size"], first["grid_rows"], first["grid_columns"]) == shape
    assert (first["flops_per_s"], first["duration_s"]) == approx((gflops * 1e9, seconds))
    assert (first["passed"], first["energy_j"]) == (passed, None)


def test_files_of_hpl_that_hold_no_result():
    require((SAMPLES / "hpl").exists(), "the sample logs")
    result = jobmeter("import", SAMPLES / "hpl/virtualclient/no-result.out", "-o", "rec")
    assert_refused(result, 1, "no result line")
    result = jobmeter("import", SAMPLES / "hpl/stackhpc/csd3-single.HPL.dat", "-o", "rec")
    assert_refused(result, 1, "HPL's input")


@pytest.mark.parametrize(
    ("name", "runs", "rows", "first", "last"),
    [
        ("stackhpc/latency.txt", 1, 24, "0 1.00", "4194304 351.21"),
        ("stackhpc/bw.txt", 1, 23, "1 7.53", "4194304 12164.86"),
        ("stackhpc/allreduce.txt", 1, 19, "4 5.47", "1048576 3730.69"),
        ("stackhpc/mbw_mr_2.txt", 1, 23, "1 7.59 7592221.77", "4194304 12069.22 2877.53"),
        ("perfkit/latency.txt", 1, 2, "4 25.21", "8 25.03"),
        ("perfkit/iallreduce.txt", 1, 2, "4 70.27", "8 131.96"),
        ("perfkit/barrier.txt", 1, 1, "41.14", "41.14"),
        ("performance-study/latency-trailing-json.txt", 1, 24, "0 15.53", "4194304 971.97"),
        ("performance-study/allreduce-two-runs.txt", 2, 19, "4 227.11", "1048576 51357.86"),
        ("performance-study/many-runs-ucx-warnings.txt", 60, 24, "0 1.56", "4194304 176.80"),
        ("cscs/bw-v7.5-validation.txt", 1, 23, "1 0.95", "4194304 23982.18"),
        ("cscs/bw-cuda-v7.5.txt", 1, 23, "1 0.90", "4194304 23989.54"),
        ("cscs/bw-v6.2.txt", 1, 23, "1 0.22", "4194304 1279.54"),
        ("cloudai/allgather-v7.4-full.txt", 1, 2, "1 2.81", "1048576 104.30"),
        ("cloudai/multi_lat-v7.4.txt", 1, 6, "1 1.88", "32 2.01"),
    ],
)
def test_real_osu_logs(name, runs, rows, first, last):
    results = sample(f"osu/{name}")
    table = results[0]["rows"]
    assert (len(results), len(table)) == (runs, rows)
    units = {"size_bytes": 1, "latency_s": 1e-6, "bandwidth_bytes_per_s": 1e6, "messages_per_s": 1}
    for row, printed in ((table[0], first), (table[-1], last)):
        figures = [row[key] / unit for key, unit in units.items() if row[key] is not None]
        assert figures == approx([float(word) for word in printed.split()])
    assert ("bw" in name) == (table[0]["latency_s"] is None)
    assert results[0]["passed"] == (True if "v7.5" in name else None)
    lines = re.findall(r"^ *\d[\d. ]*(?:Pass)?$", (SAMPLES / "osu" / name).read_text(), re.M)
    assert sum(len(result["rows"]) for result in results) == len(lines)


def test_columns_go_by_the_header():
    tails, barrier, hpl = imported(
        "# OSU MPI Allreduce Latency Test v9\n"
        "# Size P99 Tail Lat(us) Min Latency(ms) Avg Latency(ms)  Iterations\n"
        "8  9.0  1.0  2.5  100\n"
        "# OSU MPI Non-blocking Barrier Latency Test v5.6\n"
        "       Overall(us)       Compute(us)    Pure Comm.(us)        Overlap(%)\n"
        "              3.50              1.00              2.00              -nan\n"
        "1700000000\n"
        "T/V  Gflops  Time  P  Q  NB  N\n"
        "WARNING: 2 things\n"
        "WC0  1.5e+01  7.25  1  2  64  5000\n"
    )["benchmarks"]
    assert tails["columns"][1:3] == ["P99 Tail Lat(us)", "Min Latency(ms)"]
    assert [(row["latency_s"], row["values"]) for row in tails["rows"]] == [
        (approx(2.5e-3), [8, 9, 1, 2.5, 100])
    ]
    assert [(row["size_bytes"], row["latency_s"]) for row in barrier["rows"]] == [
        (None, approx(3.5e-6))
    ]
    assert (hpl["size"], hpl["flops_per_s"], hpl["duration_s"]) == (5000, 15e9, 7.25)


@pytest.mark.parametrize("label", ["", " 0: ", "[0] ", "[1,0]<stdout>:", "\x1b[1;32m", "\u00a0"])
def test_logs_as_launchers_terminals_and_windows_leave_them(label):
    clean = imported(OSU + hpl_log())["benchmarks"]
    lines = [f"{label}{line}\r\n" for line in (OSU + hpl_log()).splitlines()]
    assert len(clean) == 2
    assert imported("\ufeff" + "".join(lines))["benchmarks"] == clean


@pytest.mark.parametrize(
    "rest",
    [f"{HPL_HEADER}WR11C2R4  39149  192  2  2  100.00  4.00", "4    2.00  3.00\n", "4    12"],
)
def test_a_damaged_row_is_named_and_left_out(rest):
    (only,) = imported(OSU + rest, warning="left out")["benchmarks"]
    assert len(only["rows"]) == 2


def test_energy_is_that_of_the_solve_alone():
    summary = imported(hpl_log(), {"system_power": power(busy)})
    (solve,) = summary["benchmarks"]
    assert summary["energy"]["total_j"] == approx(101 * 500 + 99 * 100)
    assert (solve["mean_w"], solve["energy_j"]) == approx((500, 50_000))
    assert (solve["flops_per_j"], solve["energy_delay_j_s"]) == approx((0.8e9, 5e6))
    assert solve["timing_error_s"] == approx(0.505)
    histogram = solve["power_histogram"]
    assert (histogram["counts"], histogram["edges_w"][0]) == ([100], 500)
    assert summary["verdict"]["kind"] == "benchmark"
    assert "400 Gflops at N = 39,149, and 0.800 Gflops/W" in summary["verdict"]["message"]
    assert "benchmark_energy" not in gaps(summary)


def test_energy_is_of_all_hosts_or_unknown():
    def host(name, seconds):
        return [name, [NOON + second for second in seconds], [busy(second) for second in seconds]]

    whole = host("a", AROUND)
    (solve,) = imported(hpl_log(), [whole, host("b", range(-1, 103))])["benchmarks"]
    assert solve["flops_per_j"] == approx(0.4e9)
    summary = imported(hpl_log(), [whole, host("b", range(-1, 80))])
    assert summary["benchmarks"][0]["flops_per_j"] is None
    assert "readings of b do not cover" in energy_gap(summary)


def test_hpcc_places_its_solve_within_its_section():
    solve = re.sub("HPL_pdgesv.*\n", "", hpl_log())
    log = f"Current time ({NOON - 2}) is then\n{solve}Current time ({NOON + 102}) is later\n"
    (solve,) = imported(log, {"system_power": power(busy)})["benchmarks"]
    assert (solve["mean_w"], solve["timing_error_s"]) == approx((500, 2.505))


@pytest.mark.parametrize(
    ("log", "seconds", "zone", "cause"),
    [
        (hpl_log(), AROUND, "XXX-5", "do not cover"),
        (hpl_log(), range(-500, 501, 250), "UTC", "up to 250 s apart"),
        (hpl_log(seconds="1.00", end="12:00:01"), AROUND, "UTC", "closely enough"),
        (re.sub("HPL_pdgesv.*\n", "", hpl_log()), AROUND, "UTC", "does not say when"),
    ],
    ids=["other zone", "few readings", "short", "no dates"],
)
def test_the_whole_energy_never_passes_for_the_solves(log, seconds, zone, cause):
    summary = imported(log, {"system_power": power(busy, seconds)}, {"TZ": zone})
    (solve,) = summary["benchmarks"]
    assert [solve[key] for key in ("energy_j", "mean_w", "flops_per_j")] == [None] * 3
    assert (solve["flops_per_s"], summary["energy"]["total_j"] > 0) == (400e9, True)
    assert cause in energy_gap(summary)


def test_an_osu_log_gets_the_histogram_of_all_readings():
    summary = imported(OSU, {"system_power": power(busy)})
    (test,) = summary["benchmarks"]
    counts = test["power_histogram"]["counts"]
    assert (counts[0], counts[-1], sum(counts)) == (99, 101, 200)
    assert (test["power_histogram"]["of_all_readings"], test["energy_j"]) == (True, None)
    assert "1.50 us at 1 B and 1.75 us at 2 B" in summary["verdict"]["message"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (hpl_log("3.2e+04", "FAILED"), "residual check failed"),
        (hpl_log("-nan", "FAILED") + RESIDUAL.format("0.01", "PASSED"), "residual check failed"),
        ("# OSU MPI Latency Test\n# Size  Latency (us)  Validation\n1 2.0 Fail\n", "validation"),
    ],
    ids=["residual", "one of several", "osu"],
)
def test_a_failed_check_is_no_result(log, cause):
    summary = imported(log, {"system_power": power(busy)})
    (failed,) = summary["benchmarks"]
    assert (failed["passed"], failed["rows"]) == (False, [])
    assert [failed[key] for key in ("flops_per_s", "flops_per_j", "energy_j")] == [None] * 3
    assert summary["verdict"]["kind"] == "benchmark_failed"
    assert cause in summary["verdict"]["message"]
