"""The benchmark runs. Its figures are never judged by a test."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.benchmarks.figures import Figure


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")
def test_every_subject_runs_on_tiny_data():
    argv = [sys.executable, "-m", "tests.benchmarks", "--tiny"]
    printed = subprocess.check_output(argv, cwd=Path(__file__).parents[2], text=True)
    assert printed.startswith("## Figures\n")
    measures = ["Start to first rows", "Key to repaint", "Follow-up turn, api", "Uncached input"]
    for measure in (*measures, "Workflows: zoom", "`plan run PLAN`", "`subagent_fork`"):
        assert f"| {measure}" in printed
    assert "| Follow-up turn, codex | skipped | " in printed


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"most_ratio": 1.5}, "≤ 1.5×: met"),
        ({"most_ratio": 1.4}, "≤ 1.4×: missed"),
        ({"most": 0}, "≤ 0 ms: missed"),
    ],
)
def test_a_row_says_whether_its_target_is_met(target, said):
    cells = Figure("Start", "ms", 0.75, 0.5, "floor", **target).line().split("|")[1:-1]
    assert [cell.strip() for cell in cells] == ["Start", "750 ms", "floor 500 ms", "1.50×", said]
