"""Handles a project that is installed as a copy of its files, not as an editable install."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from routedeck.core.changes.environments.rewriting import read
from routedeck.core.changes.environments.site_packages import distributions, normalized

_NAME = re.compile(r"""(?:^|[(,])\s*name\s*=\s*["']?([\w.-]+)""", re.MULTILINE)
_SOURCE_FOLDERS = ("src", "", "lib", "python", "source")
PATH_FILE = "0-routedeck-sources.pth"


@dataclass(frozen=True)
class InstalledCopy:
    name: str
    site: Path
    project: Path
    source: Path | None
    """The folder of the project that corresponds to site-packages."""
    files: list[str]

    @property
    def compiled(self) -> bool:
        return any(name.endswith(".so") for name in self.files)


def installed_copies(sites: Sequence[Path], projects: Sequence[Path]) -> Iterator[InstalledCopy]:
    """The non-editable installs of these projects, including those from a package index."""
    by_name = {
        normalized(name): project
        for project in reversed(projects)
        for manifest in ("setup.py", "setup.cfg", "pyproject.toml")
        for name in _NAME.findall(read(project / manifest))[:1]
    }
    for installed in distributions(sites):
        project = installed.source if installed.source in projects else by_name.get(installed.name)
        if project and not installed.editable:
            files = installed.files()
            modules = [name for name in files if name.endswith(".py") and name[0] not in "./"]
            source = _source_folder(project, modules)
            yield InstalledCopy(installed.name, installed.folder.parent, project, source, files)


def prefer_sources(site: Path, copies: Sequence[InstalledCopy]) -> Path | None:
    """Writes a .pth file that puts the sources before their installed copies, and returns it.

    A package with compiled modules would not run from its sources, so it is left out.
    """
    sources = [str(copy.source) for copy in copies if copy.source and not copy.compiled]
    if not sources:
        return None
    place = "[folder.endswith('-packages') for folder in sys.path].index(True)"
    (site / PATH_FILE).unlink(missing_ok=True)
    (site / PATH_FILE).write_text(
        "".join(f"import sys; sys.path.insert({place}, {source!a})\n" for source in sources)
    )
    return site / PATH_FILE


def _source_folder(project: Path, modules: Sequence[str]) -> Path | None:
    for folder in (project / name for name in _SOURCE_FOLDERS):
        if any((folder / module).is_file() for module in modules):
            return folder
    return None
