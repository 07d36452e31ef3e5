"""Gives a past commit the user's dependencies, without anything built from the project since."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.copies.selection import Selector
from routedeck.core.changes.environments.installed_copies import installed_copies
from routedeck.core.changes.environments.layout import Copy, Notes
from routedeck.core.changes.environments.overlay import SHARED_FILE
from routedeck.core.changes.environments.python_choice import choose_environment
from routedeck.core.changes.environments.rewriting import read, replace
from routedeck.core.changes.environments.site_packages import (
    Distribution,
    distributions,
    is_environment,
    path_files,
    sites_of,
)
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.files.scan import Listing, Tree
from routedeck.core.changes.git.command import at
from routedeck.core.changes.git.repository import parents
from routedeck.core.changes.snapshots.state import StateStore

# These hold builds or installs of the project itself, mixed with those of its dependencies.
_BUILDS = frozenset({b"target", b".tox", b".nox"})
# Links to dependencies, and the generated files that an import needs but that hold no code.
_NEEDED = re.compile(
    rb"(?:\A|/)(?:\.?venv|env|node_modules|_*version_*\.py"
    rb"|[^/]+\.egg-info/(?:PKG-INFO|entry_points\.txt|top_level\.txt))\Z"
)


class Dependencies(NamedTuple):
    tree: Tree
    folders: set[bytes]
    """The top folder of each environment, `node_modules` and the like."""


def choose(store: StateStore, copied: Listing) -> Dependencies:
    """The user's ignored files that a past commit gets. Any other may be a later build."""
    root, finder = store.state.repo_root, store.snapshotter(store.state.repo_root).finder
    selector = Selector(finder, copied, store.objects.git)
    selection = selector.select(*finder.survey(), untracked=False, ignored=True)
    tracked = selection.wanted.files.keys() - selection.ignored.keys()
    sources = {b"", *(folder for name in tracked for folder in parents(name))}
    folders = {
        folder
        for folder in selection.dependencies
        if _BUILDS.isdisjoint(folder.split(b"/"))
        and (folder.rpartition(b"/")[0] in sources or is_environment(at(root, folder)))
    }
    inside, own = tuple(folder + b"/" for folder in folders), _own_packages(root, tracked)
    others = [name for name in selection.ignored if not name.startswith(inside)]
    kept = selector.included(others) | {
        name
        for name in others
        if _NEEDED.search(name) and re.sub(rb"(?:\A|/)([^/]+-info/)?[^/]+\Z", b"", name) in sources
    }
    files = {
        name: key
        for name, key in selection.ignored.items()
        if name in kept or (name.startswith(inside) and not own.search(name))
    }
    direct = {name.rpartition(b"/")[0] for name in files}
    known = selection.wanted.folders
    above = direct.union([b""], *map(parents, direct))
    return Dependencies(Tree(files, {name: known.get(name, known[b""]) for name in above}), folders)


def installed_names(root: Path, env: Mapping[str, str]) -> list[str]:
    """Names that change when the user's dependencies do."""
    prefix = choose_environment(root, [root], env)
    installed = distributions(sites_of(prefix) if prefix else ())
    names = [found.folder.name for found in installed if not found.source]
    return sorted([*names, *(path.name for path in root.glob("node_modules/[!.]*"))])


def remove_installed_project(copy: Copy, dependencies: Dependencies) -> None:
    """Removes the project's own code from the Python environments of a relocated copy."""
    projects = [at(Path(), project) for project in Notes.load(copy).projects]
    prefixes = [at(copy.root, folder) for folder in dependencies.folders]
    prefixes += [*copy.private.glob("*/*"), copy.private / "python"]
    sites = [site for prefix in prefixes for site in sites_of(prefix)]
    for site in (site for site in sites if site.is_relative_to(copy.side.parent)):
        own = {found.name for found in installed_copies([site], projects)}
        for installed in distributions([site]):
            is_local = installed.source and installed.source.is_relative_to(copy.root)
            if is_local or installed.name in own:
                _uninstall(installed, copy.side.parent)
        if (site / SHARED_FILE).exists():
            shared = map(Path, read(site / SHARED_FILE).splitlines())
            views = (
                _without_project(folder, copy.private / f"shared-{number}", projects)
                for number, folder in enumerate(shared)
            )
            replace(site / SHARED_FILE, "".join(f"{view}\n" for view in views))
    for name in dependencies.tree.files:
        if name.endswith(b".egg-info/PKG-INFO"):
            _drop_description(at(copy.root, name))


def _own_packages(root: Path, tracked: set[bytes]) -> re.Pattern[bytes]:
    """Matches the caches in `node_modules`, and copies there of the repository's own packages."""
    names = [r"\.cache", r"\.vite[^/]*"]
    for manifest in (name for name in tracked if name.rpartition(b"/")[2] == b"package.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            name = json.loads(read(at(root, manifest)))["name"]
            names += [re.escape(name), rf"\.pnpm/{re.escape(name.replace('/', '+'))}@[^/]*"]
    return re.compile(f"node_modules/(?:{'|'.join(names)})/".encode(errors="replace"))


def _uninstall(installed: Distribution, limit: Path) -> None:
    """Keeps only what leads to the sources: the metadata, path files and entry points."""
    site, kept = installed.folder.parent, set(path_files(installed.folder.parent))
    scripts = re.findall(r"(?m)^([^\s=]+)\s*=", read(installed.folder / "entry_points.txt"))
    for name in installed.files():
        path = (site / name).parent.resolve() / Path(name).name
        is_script = name.startswith("..") and path.name in scripts
        if path in kept or is_script or path.is_relative_to(installed.folder):
            continue
        if path.is_relative_to(limit) and not path.is_dir():
            for gone in (path, *_bytecode_of(path)):
                gone.unlink(missing_ok=True)
            if path.parent.is_relative_to(site) and path.parent != site:
                if path.name == "__init__.py":
                    remove(path.parent / "__pycache__")
                _remove_if_empty(path.parent, site)
    _drop_description(installed.folder / "METADATA")
    if (record := installed.folder / "RECORD").exists():
        lines = read(record).splitlines(keepends=True)
        replace(record, "".join(n for n in lines if (site / n.rsplit(",", 2)[0]).exists()))


def _bytecode_of(module: Path) -> Iterator[Path]:
    found = module.parent.glob("__pycache__/*")
    return (path for path in found if path.name.startswith(f"{module.stem}."))


def _remove_if_empty(folder: Path, site: Path) -> None:
    with suppress(OSError):
        (folder / "__pycache__").rmdir()
    with suppress(OSError):
        while folder != site:
            folder.rmdir()
            folder = folder.parent


def _without_project(site: Path, view: Path, projects: Sequence[Path]) -> Path:
    """If a shared site-packages has the project, a folder of links to all else in it."""
    copies = list(installed_copies([site], projects))
    if not copies:
        return site
    hidden = {"__pycache__", *(name.split("/")[0] for found in copies for name in found.files)}
    view.mkdir()
    for path in site.iterdir():
        if path.name not in hidden:
            (view / path.name).symlink_to(path)
        elif path.suffix == ".dist-info":
            shutil.copytree(path, view / path.name, ignore=shutil.ignore_patterns("RECORD"))
            _drop_description(view / path.name / "METADATA")
    return view


def _drop_description(metadata: Path) -> None:
    """It is the latest README, which may describe the task's change."""
    if metadata.is_file():
        replace(metadata, read(metadata).partition("\n\n")[0] + "\n")
