"""Names the mock engine and the installed ones, and looks at what the mock's processes did."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

SCRIPT = Path(__file__).with_name("mock_engine.py")


def mock_name(folder, fault="none", game=1, protocol="gtp"):
    folder.mkdir(exist_ok=True)
    quick = [] if fault == "othello" else ["-S"]
    words = [sys.executable, *quick, SCRIPT, protocol, folder, fault, game]
    return f"{protocol}:{shlex.join(map(str, words))}"


def transcripts(folder):
    """The lines that each process was sent, from the shortest transcript to the longest."""
    return sorted((file.read_text().splitlines() for file in folder.iterdir()), key=len)


def assert_all_ended(folder):
    pids = [int(file.name) for file in folder.iterdir()]
    assert pids
    for process in psutil.process_iter(["status"]):
        if process.pid in pids:  # An orphan stays a zombie in a container that has no init.
            assert process.info["status"] == psutil.STATUS_ZOMBIE
            assert process.ppid() != os.getpid()


def require_program(name):
    if not (shutil.which(name) or shutil.which(name, path="/usr/games")):
        assert "CI" not in os.environ, f"CI must test against {name}"
        pytest.skip(f"needs {name}")
