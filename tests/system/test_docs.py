"""The docs' commands and examples run, and their tables agree with the program."""

import gzip
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from rig import BUILD, SCHEMA, SOURCE, execute, jobmeter, report, require

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
COMMANDS = {
    "run": "running.md",
    "report": "reports.md",
    "stragglers": "stragglers.md",
    "bench": "benchmarks.md",
    "experiment": "experiments.md",
    "netcheck": "netcheck.md",
    "compare": "comparing.md",
    "watch": "watching.md",
    "export": "exporting.md",
    "import": "importing.md",
    "probes": "probes.md",
    "sensors": "sensors.md",
}
# Their own tests run these commands' examples, on hosts that they make.
NEED_HOSTS = ("bench", "netcheck")
# .ci/run itself runs the make commands, and test_install.py the cmake ones.
RUN_ELSEWHERE = ("make ", "cmake ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def page_text(name):
    return (SOURCE / "docs" / name).read_text()


@pytest.fixture
def shell():
    """Runs lines where the files that the docs speak of exist, and jobmeter is installed."""
    execute("cmake", "--install", BUILD, "--prefix", "prefix", check=True)
    Path("big.file").write_bytes(bytes(1 << 20))
    Path("train").write_text(f"#!/bin/sh\nexec {BUILD}/examples/train 20\n")
    Path("train").chmod(0o755)
    Path("kmeans").write_text(f"#!/bin/sh\nexec {BUILD}/examples/kmeans 20\n")
    Path("kmeans").chmod(0o755)
    Path("solver").symlink_to(BUILD / "examples/heat")
    Path("plan.toml").write_text(blocks(SOURCE / "docs/experiments.md", "toml")[0])
    Path("app.cpp").write_text(blocks(SOURCE / "docs/marking.md", "cpp")[0])
    Path("Makefile").write_text("all: a.o b.o\na.o b.o:\n\t$(CXX) -c -x c++ /dev/null -o $@\n")
    (spans,) = blocks(SOURCE / "docs/importing.md", "csv")
    Path("spans.csv").write_text(spans)
    event = {"ph": "X", "name": "work", "pid": 1, "tid": 1, "ts": 0, "dur": 5}
    Path("trace.json.gz").write_bytes(gzip.compress(json.dumps([event]).encode()))
    readings = [{"timestamp": second, "power": 90} for second in (0, 1)]
    Path("power.json").write_text(json.dumps({"cpu_power": readings}))
    env = {
        "PKG_CONFIG_PATH": next(Path("prefix").resolve().glob("**/pkgconfig")),
        "OMPI_ALLOW_RUN_AS_ROOT": 1,
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }

    def run(lines):
        for line in lines:
            result = execute("sh", "-c", line, env=env)
            assert result.returncode == 0, f"{line}\n{result.stderr}"

    return run


def documented_commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [line for line in lines if not line.startswith(RUN_ELSEWHERE)]


def test_no_page_has_leftovers_of_an_edit():
    leftover = re.compile(r"^(<{7}|={7}|>{7})|@[A-Z]+@", re.M)
    assert [page.name for page in PAGES if leftover.search(page.read_text())] == []


def examples_in_help():
    helps = [jobmeter(name, "--help").stdout for name in COMMANDS if name not in NEED_HOSTS]
    return [line.strip() for text in helps for line in text.split("Examples:\n")[1].splitlines()]


@pytest.mark.uninstrumented
@pytest.mark.parametrize("page", [p for p in PAGES if documented_commands(p)], ids=lambda p: p.name)
def test_commands_run(shell, page):
    shell(line for line in documented_commands(page) if not line.startswith("mpirun"))


@pytest.mark.uninstrumented
def test_a_build_gets_a_role_for_each_target(shell):
    shell(line for line in documented_commands(SOURCE / "docs/running.md") if "make" in line)
    assert {role["name"] for role in report("build.jobmeter")["roles"]} == {"main", "a.o", "b.o"}


def test_examples_in_the_help_run(shell, monkeypatch):
    monkeypatch.setenv("JOBMETER_POWER_MODEL", "10:60")
    shell(["jobmeter run -o before.jobmeter ./train && cp -r before.jobmeter after.jobmeter"])
    shell(line for line in examples_in_help() if not line.startswith("mpirun"))


@pytest.mark.heavy
def test_mpirun_commands_run(shell):
    require(shutil.which("mpirun"), "an MPI")
    lines = {line for page in PAGES for line in documented_commands(page)} | {*examples_in_help()}
    shell(line for line in lines if line.startswith("mpirun"))
    assert report(*Path().glob("solver-*"))["run"]["rank_count"] == 4


@pytest.mark.uninstrumented
def test_code_examples_record_phases(shell):
    programs = [
        (kind, code) for page in PAGES for kind in ("c", "cpp") for code in blocks(page, kind)
    ]
    assert programs
    for number, (kind, code) in enumerate(programs):
        Path(f"example.{kind}").write_text(code)
        compiler = "cc" if kind == "c" else "c++"
        shell(
            [
                f"{compiler} -Wall -Werror example.{kind} $(pkg-config --cflags --libs jobmeter)",
                f"jobmeter run -o rec{number} ./a.out",
            ]
        )
        assert report("solve.jobmeter" if "Session" in code else f"rec{number}")["phases"]


def test_the_config_example_works():
    (config,) = blocks(SOURCE / "docs/running.md", "toml")
    Path("c.toml").write_text(config)
    assert "Carbon" in jobmeter("run", "--config", "c.toml", "sleep", "0.2").stderr


@pytest.mark.parametrize(("command", "page"), COMMANDS.items())
def test_every_option_is_documented(command, page):
    options = set(
        re.findall(r"^  (?:-., |    )(--[a-z-]+)", jobmeter(command, "--help").stdout, re.M)
    )
    assert len(options) > 3
    assert {o for o in options if f"`{o}" not in page_text(page)} <= {"--help", "--config"}


def test_tables_agree_with_the_program():
    assert page_text("metrics.md").endswith(jobmeter("sensors", "--metrics").stdout)
    schema = SCHEMA.schema["properties"]
    kinds = [
        part["properties"]["kind"]["enum"]
        for part in (schema["verdict"], schema["findings"]["items"])
    ]
    of_ranks = page_text("stragglers.md").split("## Verdicts")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([a-z_]+)` \|", page_text("reports.md") + of_ranks, re.M)
    assert set(rows) - {"healthy", "not_enough_data"} == {*kinds[0], *kinds[1]}


@pytest.mark.parametrize("page", [*PAGES, SOURCE / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []
