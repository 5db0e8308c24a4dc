"""An installation that has been moved, as an outside project uses it."""

import shlex
import shutil
from pathlib import Path

import pytest
from rig import BUILD, SOURCE, counts, execute, report, write_tree

pytestmark = pytest.mark.uninstrumented
NO_JOBMETER_ON_PATH = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def prefix():
    execute("cmake", "--install", BUILD, "--prefix", "first", check=True)
    return Path("first").rename("moved").resolve()


def test_find_package(prefix):
    project = (
        "cmake_minimum_required(VERSION 3.16)\nproject(user CXX)\nset(CMAKE_CXX_STANDARD 14)\n"
        "find_package(jobmeter 0.1 REQUIRED)\nadd_executable(user session.cpp)\n"
        "target_link_libraries(user jobmeter::jobmeter)"
    )
    write_tree("user", {"CMakeLists.txt": project})
    shutil.copy(SOURCE / "examples/session.cpp", "user")
    execute("cmake", "-S", "user", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", check=True)
    execute("cmake", "--build", "built", check=True)
    execute("built/user", env=NO_JOBMETER_ON_PATH, check=True)
    assert counts(report("sort.jobmeter")) == {"fill": 1, "sort": 1}


def test_pkg_config_from_c(prefix):
    (directory,) = prefix.glob("**/pkgconfig")
    flags = execute(
        "pkg-config", "--cflags", "--libs", "jobmeter", env={"PKG_CONFIG_PATH": directory}
    ).stdout
    execute(
        "cc",
        "-O2",
        "-std=c99",
        "-pedantic",
        "-Werror",
        SOURCE / "examples/heat.c",
        *shlex.split(flags),
        check=True,
    )
    execute(
        prefix / "bin/jobmeter", "run", "-o", "rec", "./a.out", env=NO_JOBMETER_ON_PATH, check=True
    )
    assert counts(report()) == {"step": 500, "step/conduct": 500, "step/apply": 500}


def test_the_header_needs_only_cxx_11():
    program = (
        '#include <jobmeter/jobmeter.hpp>\nint main() { JOBMETER_PHASE("a"); '
        'JOBMETER_PHASE("b"); jobmeter::Step step; jobmeter::count("n", 1); }'
    )
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-fno-exceptions", "-fsyntax-only"]
    assert (
        execute("c++", *flags, "-I", SOURCE / "include", "-xc++", "-", input=program).stderr == ""
    )


def test_the_library_needs_libc_alone_and_exports_its_header():
    library = BUILD / "lib/libjobmeter.so"
    needed = [
        line for line in execute("readelf", "-d", library).stdout.splitlines() if "NEEDED" in line
    ]
    assert needed
    assert all("libc.so" in line or "ld-linux" in line for line in needed)
    header = (SOURCE / "include/jobmeter/jobmeter.h").read_text()
    exported = execute(
        "nm", "-D", "--defined-only", "--format=just-symbols", library
    ).stdout.split()
    assert all(f" {symbol}(" in header for symbol in exported)
    assert len(exported) == header.count("\nJOBMETER_API ")


@pytest.mark.heavy
def test_without_testing_no_test_is_built():
    execute(
        "cmake",
        "-S",
        SOURCE,
        "-B",
        "plain",
        "-DBUILD_TESTING=OFF",
        "-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON",
        check=True,
    )
    targets = execute("cmake", "--build", "plain", "--target", "help").stdout
    assert "jobmeter_program" in targets
    assert "actor" not in targets
