"""A stale or missing binary never runs unawares."""

import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from symdp import _kernel

PROBE = "import symdp, symdp.diagrams._walks as hot; print(hot.__file__)"


@pytest.fixture
def copy(tmp_path):
    if _kernel.faults():
        pytest.skip("the kernel is not compiled")
    shutil.copytree(Path(_kernel.__file__).parent, tmp_path / "symdp")
    return tmp_path


def probe(directory, uncompiled="0"):
    environment = os.environ | {"SYMDP_UNCOMPILED": uncompiled}
    command = [sys.executable, "-c", PROBE]
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=True)
    return Path(done.stdout.strip()).name, done.stderr


@pytest.mark.skipif(os.environ.get("SYMDP_UNCOMPILED") == "1", reason="the source was asked for")
def test_these_tests_run_on_a_current_kernel():
    assert _kernel.hot_sources()
    assert _kernel.faults() == []


def test_a_current_binary_runs_in_silence(copy):
    assert probe(copy) == ("_walks" + EXTENSION_SUFFIXES[0], "")


def test_an_edit_runs_the_source_and_says_so(copy):
    source = copy / "symdp/diagrams/_walks.py"
    source.write_bytes(source.read_bytes() + b"# edited\n")
    name, said = probe(copy)
    assert name == "_walks.py"
    assert "runs uncompiled" in said and "_walks.py has changed" in said


def test_missing_binaries_are_reported_once(copy):
    for binary in list(copy.rglob("*" + EXTENSION_SUFFIXES[0])):
        binary.unlink()
    name, said = probe(copy)
    assert name == "_walks.py"
    assert said.count("has not been compiled") == 1


def test_the_source_can_be_asked_for(copy):
    name, said = probe(copy, uncompiled="1")
    assert name == "_walks.py"
    assert "SYMDP_UNCOMPILED" in said
