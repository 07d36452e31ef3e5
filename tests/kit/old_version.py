"""The real 0.3.0, to write what today's version must open.

Its source is kept beside this file, since a shallow clone lacks the commit. To make it again:
`git archive --prefix=routedeck/ 636079a core bridges tui ':!tui/console' | xz -9e`
"""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def old_version(tmp_path_factory):
    """The variables under which Python, `routedeck` and its engine run 0.3.0."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name("routedeck-0.3.0.tar.xz")) as files:
        files.extractall(folder, filter="data")
    # 0.3.0 clears PYTHONPATH for the probe's MCP server, whose module has another name today.
    launching = folder / "routedeck/bridges/launching.py"
    with_path = f"['/usr/bin/env', {f'PYTHONPATH={folder}'!r}, sys.executable"
    launching.write_text(launching.read_text().replace("[sys.executable", with_path))
    return {"PYTHONPATH": str(folder)}
