"""The released versions, to write what today's version must open.

Their source is kept beside this file, since a shallow clone lacks the commits. At a release:
`git archive --prefix=routedeck/ HEAD core bridges tui ':!tui/console' | xz -9e`
"""

import tarfile
from pathlib import Path

import pytest


def _unpacked(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name(f"routedeck-{version}.tar.xz")) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def old_version(tmp_path_factory):
    """The variables under which Python, `routedeck` and its engine run 0.3.0."""
    folder = _unpacked("0.3.0", tmp_path_factory)
    # 0.3.0 clears PYTHONPATH for the probe's MCP server, whose module has another name today.
    launching = folder / "routedeck/bridges/launching.py"
    with_path = f"['/usr/bin/env', {f'PYTHONPATH={folder}'!r}, sys.executable"
    launching.write_text(launching.read_text().replace("[sys.executable", with_path))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="session")
def version_0_4(tmp_path_factory):
    """The same for 0.4.0."""
    return {"PYTHONPATH": str(_unpacked("0.4.0", tmp_path_factory))}
