"""The version, the man page, and completion in real shells."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from rig import BUILD, SOURCE, execute, jobmeter, require, wait_until
from snippets import succeed

COMPLETIONS = SOURCE / "packaging/completions"


def commands():
    return re.findall(r"^  ([a-z]+)  ", jobmeter("--help").stdout, re.M)


@pytest.mark.uninstrumented
def test_the_module_is_the_program():
    module = [sys.executable, "-m", "jobmeter"]
    assert succeed(*module, "--version") == jobmeter("--version").stdout
    ignored = ["grep", "SigIgn", "/proc/self/status"]
    assert succeed(*module, "run", "-q", "--", *ignored) == succeed(*ignored)


def test_every_command_has_examples_of_itself():
    assert "run" in commands()
    for command in commands():
        assert f"jobmeter {command}" in jobmeter("help", command).stdout.split("Examples:")[1]


@pytest.mark.heavy
def test_the_man_page_has_every_option_and_example():
    require(shutil.which("man"), "man")
    shown = execute("man", "--warnings", "-l", BUILD / "jobmeter.1", env={"MANWIDTH": 200})
    assert (shown.returncode, shown.stderr) == (0, "")
    for command in commands():
        options, examples = jobmeter(command, "--help").stdout.split("Examples:\n")
        wanted = [*re.findall(r"--[a-z-]+", options), *map(str.strip, examples.splitlines())]
        assert [text for text in wanted if text not in shown.stdout] == []


SHELLS = {
    "bash": (
        "bash --norc",
        f". /usr/share/bash-completion/bash_completion; . {COMPLETIONS}/jobmeter.bash",
    ),
    "zsh": ("zsh -f", f"fpath+=({COMPLETIONS}); autoload compinit; compinit -uD"),
    "fish": ("fish --no-config", f"source {COMPLETIONS}/jobmeter.fish"),
}
TYPED = {
    "jobmeter stra": "jobmeter stragglers",
    "jobmeter run --inter": "jobmeter run --interval",
    "jobmeter report --format ma": "jobmeter report --format markdown",
    "jobmeter report --format=ma": "jobmeter report --format=markdown",
    "jobmeter report tra": "jobmeter report train.jobmeter/",
    "jobmeter run -i 1s -- jobmeter wat": "jobmeter run -i 1s -- jobmeter watch",
}


@pytest.mark.heavy
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell):
    require(shutil.which(shell), shell)
    Path("train.jobmeter").mkdir()
    command, setup = SHELLS[shell]
    tmux = ["tmux", "-S", Path("tmux").resolve(), "-f", "/dev/null"]

    def shows(text):
        return text in succeed(*tmux, "capture-pane", "-p")

    succeed(*tmux, "new-session", "-d", "-x", 200, *shlex.split(command), env={"HOME": Path.cwd()})
    try:
        succeed(*tmux, "send-keys", f"{setup}; echo is''ready", "Enter")
        wait_until(lambda: shows("isready"))
        for typed, completed in TYPED.items():
            succeed(*tmux, "send-keys", typed, "Tab")
            wait_until(lambda: shows(completed))  # noqa: B023
            succeed(*tmux, "send-keys", "C-u")
    finally:
        execute(*tmux, "kill-server")
