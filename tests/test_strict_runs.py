"""A real test cannot skip unseen."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("strict", "outcome"), [("", "1 skipped"), ("1", "may not skip")])
def test_a_missing_program_skips_a_test_unless_the_run_is_strict(tmp_path, strict, outcome):
    test = "import pytest\n@pytest.mark.real\ndef test(opencode): pass\n"
    (tmp_path / "test_one.py").write_text(test)
    env = {
        "PATH": os.defpath,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "ROUTEDECK_REAL": str(tmp_path),
        "ROUTEDECK_REAL_STRICT": strict,
    }
    argv = [sys.executable, "-m", "pytest", "-p", "tests.kit.real", "-p", "tests.kit.opencode"]
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert outcome in done.stdout
    assert done.returncode == (1 if strict else 0)
