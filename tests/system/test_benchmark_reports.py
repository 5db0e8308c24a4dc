"""How results of HPL and OSU read in text and Markdown."""

from rig import flowed, jobmeter
from test_import_benchmarks import OSU, busy, hpl_log, imported, power
from test_markdown import rendered, rows

FAILED = hpl_log("1.0e+09", "FAILED").replace("4.0000e+02", "9.8700e+02")


def text(*options):
    lines = jobmeter("report", "rec", *options, check=True).stdout
    assert max(map(len, lines.splitlines())) <= 100
    return flowed(lines)


def test_hpl_has_its_figures_before_those_of_the_recording():
    imported(hpl_log(), {"cpu_power": power(busy)})
    figures = [
        ["Gflops", "400", "N 39149, NB 192, grid 2x2"],
        ["Gflops per watt", "0.800", "over the solve alone"],
        ["Residual check", "passed", "residual 0.0011"],
        ["Solve time", "100 s", ""],
        ["Solve energy", "50.0 kJ", "500 W on average"],
        ["Energy-delay", "5.00 MJs", "energy times time"],
    ]
    assert rows(rendered().find("table"))[1:] == figures
    assert flowed(" ".join(["HPL", *map(" ".join, figures), "Energy"])) in text()


def test_a_failed_run_has_no_figure():
    imported(FAILED, {"cpu_power": power(busy)})
    assert "HPL Result FAILED" in text()
    assert "Gflops" not in text()
    imported(FAILED + hpl_log())
    assert "HPL, 2 runs, of which 1 failed; the fastest is run 2 Gflops 400" in text()
    assert "1 39149 192 2x2 FAILED - - 2 39149 192 2x2 passed 400 100 s" in text()


def test_a_long_list_of_runs_is_cut_unless_all_is_asked_for():
    imported(hpl_log() * 25)
    assert (text().count("2x2 passed"), text("--all").count("2x2 passed")) == (20, 25)
    assert "and 5 more, which --all shows" in text()


def test_runs_of_an_osu_test_stand_together():
    def runs(count):
        return "".join(OSU.replace("1.50", f"{run + 1}.00") for run in range(count))

    imported(OSU + "4194304 350.00\n")
    assert "Size Latency 1 B 1.50 us 2 B 1.75 us 4 MiB 350 us" in text()
    imported(runs(2))
    assert "Latency by size Run 1 Run 2 1 B 1.00 us 2.00 us" in text()
    imported(runs(7))
    assert rows(rendered().find("table"))[:2] == [
        ["Latency by size", "Runs", "Lowest", "Median", "Highest"],
        ["1 B", "7", "1.00 us", "4.00 us", "7.00 us"],
    ]
