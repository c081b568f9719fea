"""No Windows is at hand, so a Python here is stripped of what that one lacks."""

import sys

from sites import ROOT, Command

LIKE_WINDOWS = """
import os, runpy, signal, sys
for name in ("SIGHUP", "SIGTSTP", "SIGKILL", "SIGPIPE", "SIGCHLD", "pthread_sigmask"):
    delattr(signal, name)
del os.fork, os.killpg, os.register_at_fork
"""
COMMANDS = """
from kubevet.cli import COMMANDS, main
for name in COMMANDS:
    try:
        main([name, "--help"])
    except SystemExit as end:
        print("ended", name, end.code)
"""


def test_each_command_starts_or_says_what_works():
    output = Command(sys.executable, "-c", LIKE_WINDOWS + COMMANDS).ends(0).output
    refused = {"preview", "run", "doctor", "lab", "prove"}
    ends = dict(line.split()[1:] for line in output.splitlines() if line.startswith("ended"))
    assert {name for name, status in ends.items() if status != "0"} == refused
    assert output.count("does not work on Windows. Use WSL") == len(refused)


def test_behave_says_what_works():
    behave = (
        LIKE_WINDOWS + "sys.argv[0] = 'behave'; runpy.run_module('behave', run_name='__main__')"
    )
    assert "Use WSL" in Command(sys.executable, "-c", behave, ROOT / "features").ends(2).output
