"""Runs the cases in `on_a_small_disk.py` in a mount namespace of their own."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.toughness.limited import unshared


@pytest.mark.timeout(1800)
def test_a_full_disk(tmp_path, long, seed):
    cases = Path(__file__).with_name("on_a_small_disk.py")
    options = ["-n0", "-sq", "-pno:cacheprovider", f"--basetemp={tmp_path}", f"--seed={seed}"]
    argv = [sys.executable, "-m", "pytest", cases, *options, *["--long"] * long]
    assert subprocess.run([*unshared("--map-root-user", "--mount"), *argv]).returncode == 0
