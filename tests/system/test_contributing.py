"""What the pages for maintainers say of the code."""

import re
from pathlib import Path

import pytest
import rig
from rig import BUILD, SOURCE, execute
from test_docs import blocks, page_text


def test_includes_point_down_the_table_of_folders():
    folders = re.findall(r"^\| `([a-z/]+)` \|", page_text("architecture.md"), re.M)

    def row_of(path):
        return folders.index(max((f for f in folders if path.startswith(f + "/")), key=len))

    includes = [
        (str(file.relative_to(SOURCE / "src")), header)
        for file in SOURCE.glob("src/**/*.[ch]pp")
        for header in re.findall(r'^#include "(.*)"', file.read_text(), re.M)
    ]
    assert len(includes) > 1000
    assert [pair for pair in includes if row_of(pair[0]) > row_of(pair[1])] == []


@pytest.mark.heavy
@pytest.mark.uninstrumented
def test_a_sensor_takes_one_file_one_line_and_one_test(monkeypatch):
    page = SOURCE / "CONTRIBUTING.md"
    (sensor,), (line,), (test,) = (blocks(page, kind) for kind in ("cpp", "text", "python"))
    Path("handles.cpp").write_text(sensor)
    listing = (SOURCE / "src/sensors/sensors.cpp").read_text()
    Path("sensors.cpp").write_text(listing.replace("  X(kProcess)", line + "  X(kProcess)"))
    sources = "handles.cpp", "sensors.cpp"
    execute("c++", "-std=c++20", f"-I{SOURCE}/src", "-c", *sources, check=True)

    # Objects are linked before the libraries, so this list takes the place of the built one.
    link = execute("ninja", "-C", BUILD, "-t", "commands", "-s", "bin/jobmeter").stdout
    here = Path.cwd()
    link = link.replace("-o bin/jobmeter", f"-o {here}/jobmeter {here}/handles.o {here}/sensors.o")
    execute("sh", "-c", link, cwd=BUILD, check=True)

    monkeypatch.setattr(rig, "PROGRAM", here / "jobmeter")
    names = {}
    exec(test, names)
    names["test_open_files_are_recorded"]()
