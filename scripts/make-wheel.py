"""Usage: make-wheel.py DIRECTORY. Writes the sdist there, and the wheel that is built from it.

The wheel carries the shared libraries that the manylinux standard does not promise.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("JOBMETER_BUILD", SOURCE / "build/release"))
COMPILED_IN = ["libjs-chart.js", "nlohmann-json3-dev"]


def run(*argv: str | Path, **variables: str) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])  # for patchelf
    subprocess.run(argv, env={**os.environ, "PATH": path, **variables}, check=True)


def only(directory: Path, pattern: str) -> Path:
    (found,) = directory.glob(pattern)
    return found


def cmake_arguments() -> str:
    """Those of the checkout's own build, if there is one."""
    cache = BUILD / "CMakeCache.txt"
    names = "CMAKE_CX*_COMPILER|CMAKE_CXX_COMPILER_LAUNCHER|JOBMETER_WERROR"
    text = cache.read_text() if cache.exists() else ""
    return " ".join(f"-D{line}" for line in re.findall(rf"^(?:{names}):.*", text, re.M))


def build_wheel(sdist: Path, work: Path) -> Path:
    """Lays the tree out like the checkout, so that ccache has every file of that one's build."""
    run("tar", "-xf", sdist, "-C", work)
    tree = only(work, "jobmeter-*/")
    (tree / "build").mkdir()
    (tree / "build/venv").symlink_to(sys.prefix)
    build = [str(tree / "build/venv/bin/python"), "-m", "build", "--wheel", "--no-isolation"]
    run(
        *build,
        *("-Cbuild-dir=build/release", "-o", str(work / "plain"), str(tree)),
        CMAKE_ARGS=f"{cmake_arguments()} {os.environ.get('CMAKE_ARGS', '')}",
        CCACHE_BASEDIR=str(tree),
    )
    return only(work / "plain", "*.whl")


def add_notices(information: Path) -> None:
    """Copies the licence of all that the wheel holds of others, as Debian's packages give it."""
    parts = json.loads(only(information, "sboms/*.json").read_text())["components"]
    packages = {part["name"] for part in parts} - {"jobmeter"} | {*COMPILED_IN}
    notices = {name: Path("/usr/share/doc", name, "copyright") for name in packages}
    (licence,) = [file for file in metadata.files("nanobind") or [] if file.name == "LICENSE"]
    notices["nanobind"] = Path(licence.locate())
    notices["LGPL-2.1"] = Path("/usr/share/common-licenses/LGPL-2.1")  # which libcsv's refers to
    for name, notice in notices.items():
        shutil.copyfile(notice, information / "licenses" / name)


def main(output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    module = [sys.executable, "-m"]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        run(*module, "build", "--sdist", "--no-isolation", "-o", work / "sdist", SOURCE)
        sdist = Path(shutil.copy(only(work / "sdist", "*.tar.gz"), output))
        plain = build_wheel(sdist, work)
        run(*module, "auditwheel", "repair", "-w", work / "repaired", plain)
        run(*module, "wheel", "unpack", "-d", work / "open", only(work / "repaired", "*.whl"))
        add_notices(only(work / "open", "*/*.dist-info"))
        run(*module, "wheel", "pack", "-d", output, only(work / "open", "*"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
