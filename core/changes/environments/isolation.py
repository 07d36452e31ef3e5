"""Finds the ways in which a check in a copy would run the user's version of a changed file.

Nothing in the copy is executed here: a child wrote it, and it may not have been approved.
"""

import filecmp
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from routedeck.core.changes.environments.commands import Commands
from routedeck.core.changes.environments.installed_copies import PATH_FILE, installed_copies
from routedeck.core.changes.environments.layout import Copy, Notes
from routedeck.core.changes.environments.overlay import SHARED_FILE
from routedeck.core.changes.environments.python_choice import environment_named, python_on_path
from routedeck.core.changes.environments.rewriting import read, split_script
from routedeck.core.changes.environments.site_packages import (
    ask_interpreter,
    distributions,
    imported_paths,
    imports_from,
    is_environment,
    sites_of,
)
from routedeck.core.changes.git.command import at

Leak = tuple[str, str]
"""The cause and the fix."""

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
# Their own environment may contain a release of the project, but the tests do not run in it.
_TOOLS = (
    *("poetry", "pdm", "hatch", "pipenv", "conda", "tox", "nox", "pre-commit"),
    *("mypy", "pyright", "black", "isort", "flake8"),
)
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90")


class LeakSearch:
    def __init__(
        self, copy: Copy, changed: Collection[bytes], env: Mapping[str, str], commands: Commands
    ) -> None:
        self.copy, self.notes, self.env, self.commands = copy, Notes.load(copy), env, commands
        self.changed = [at(copy.root, name) for name in sorted(changed)]
        self.projects = [Path(os.fsdecode(project)) for project in self.notes.projects]
        self.moves = copy.moves()

    def leaks(self) -> Iterator[Leak]:
        yield from self._paths_in_commands()
        yield from self._paths_in_scripts()
        yield from self._tracked_links()
        if self.commands.only_cargo:
            return
        sites = list(dict.fromkeys(self._sites()))
        yield from self._editable_installs(sites)
        if not self.commands.installs:
            if not self.commands.uv_syncs:
                yield from self._installed_copies(sites)
            yield from self._compiled_modules(sites)
            yield from self._pnpm_copies()

    def _in_copy(self, path: Path | str) -> Path | None:
        """The copy's counterpart of a path that leads into the user's checkout."""
        real = os.path.realpath(path)
        return Path(moved) if (moved := self.moves.path(real)) != real else None

    def _changed_under(self, folder: Path) -> Path | None:
        return next((path for path in self.changed if path.is_relative_to(folder)), None)

    def _shown(self, path: Path) -> Path:
        return path.relative_to(self.copy.root) if path.is_relative_to(self.copy.root) else path

    def _program(self, word: str) -> Path | None:
        if "/" in word:
            return self.commands.folder / word
        found = shutil.which(word, path=self.env.get("PATH", os.defpath))
        return Path(found) if found else None

    def _paths_in_commands(self) -> Iterator[Leak]:
        for word in self.commands.words:
            path = self._program(word)
            # A path that does not exist is an output of the check.
            if not path or not os.path.exists(path):
                continue
            folder = self._in_copy(path.parent)
            if own := folder / path.name if folder else self._in_copy(path):
                cause = f"`{word}` in the check leads into your own checkout"
                yield cause, f"Name it by a relative path: ./{self._shown(own)}"

    def _paths_in_scripts(self) -> Iterator[Leak]:
        for script, words in self.commands.scripts.items():
            for word in dict.fromkeys(words):
                own = word.startswith("/") and self._in_copy(word)
                if own and self._changed_under(own):
                    cause = f"{word} in {self._shown(script)} leads into your own checkout"
                    yield cause, "Name it there by a relative path."

    def _tracked_links(self) -> Iterator[Leak]:
        for link in (*(at(self.copy.root, name) for name in self.notes.links), *self.changed):
            own = link.is_symlink() and self._in_copy(link)
            if own and self._changed_under(own):
                cause = f"the link {self._shown(link)} leads into your own checkout"
                yield cause, "Make it a relative link, or have git ignore it."

    def _sites(self) -> Iterator[Path]:
        """The site-packages folders of each interpreter that the checks may start."""
        paths = [word for word in self.commands.all_words() if "/" in word]
        words = dict.fromkeys([*self.commands.words, *paths])
        programs = [path for path in map(self._program, words) if path and path.name not in _TOOLS]
        # An environment that a check activates, or names by its folder or its name.
        prefixes = [self.commands.folder / path for path in paths]
        prefixes += [path.parent.parent for path in prefixes if path.stem == "activate"]
        names = self.commands.environment_names()
        prefixes += filter(None, (environment_named(name, self.env) for name in names))
        programs += [prefix / "bin/python" for prefix in prefixes]
        if self.notes.python and (default := python_on_path(self.env)):
            programs.append(Path(default))
        for python in dict.fromkeys(filter(None, map(_interpreter_of, programs))):
            prefix = python.parent.parent
            if is_environment(prefix):
                yield from (own := sites_of(prefix))
                yield from self._base_sites(prefix, own)
            else:
                yield from self._interpreter_sites(python)

    def _base_sites(self, prefix: Path, own: Sequence[Path]) -> Iterator[Path]:
        config = read(prefix / "pyvenv.cfg")
        home = re.search(r"^home = (.*)", config, re.MULTILINE)
        if home and "site-packages = true" in config and not imports_from(own, self.copy.root):
            yield from self._interpreter_sites(Path(home[1], "python3"))
        # Unlike a venv, a conda environment also imports what `pip install --user` installed.
        if not config and not self.env.get("PYTHONNOUSERSITE"):
            user = Path(self.env.get("PYTHONUSERBASE") or f"{self.env.get('HOME')}/.local")
            yield from (user / "lib" / site.parent.name / site.name for site in own)

    def _interpreter_sites(self, python: Path) -> list[Path]:
        ours = any(map(python.resolve().is_relative_to, (self.copy.root, self.copy.side)))
        asked = None if ours else ask_interpreter(str(python), self.copy.original, self.env)
        return asked.sites if asked else []

    def _editable_installs(self, sites: Sequence[Path]) -> Iterator[Leak]:
        # With a link tree or an import hook, the source folder is unknown, so any .py file counts.
        python_changed = any(path.suffix == ".py" for path in self.changed)
        for file, path in imported_paths(sites):
            if (own := self._in_copy(path)) and (python_changed or self._changed_under(own)):
                yield (
                    f"{self._shown(file)} makes Python import from {path}",
                    "Activate that environment before you start routedeck, not in the check, "
                    "and call its programs by name.",
                )

    def _installed_copies(self, sites: Sequence[Path]) -> Iterator[Leak]:
        listed = (line for site in sites for line in read(site / SHARED_FILE).splitlines())
        preferred = "".join(read(site / PATH_FILE) for site in sites)
        for installed in installed_copies([*sites, *map(Path, listed)], self.projects):
            source = installed.source
            if not source or ascii(str(source)) in preferred:
                continue
            packages = {name.partition("/")[0] for name in installed.files}
            for path in (path for path in self.changed if path.is_relative_to(source)):
                name = path.relative_to(source)
                if name.parts[0] in packages and not _same(path, installed.site / name):
                    yield (
                        f"Python would import {name} from the copy of {installed.name} that is "
                        f"installed in {self._shown(installed.site)}",
                        "Install the project with `pip install -e .`, or install it in the check.",
                    )

    def _compiled_modules(self, sites: Sequence[Path]) -> Iterator[Leak]:
        sources = [path for path in self.changed if path.suffix in _COMPILED and path.is_file()]
        # These import hooks rebuild at each import.
        loaders = "".join(read(file) for site in sites for file in site.glob("_*editable*.py"))
        if not sources or "MesonpyMetaFinder" in loaders or re.search(r"', True, ", loaders):
            return
        for installed in distributions(sites):
            project = installed.source
            if not project or not project.is_relative_to(self.copy.root):
                continue
            # uv rebuilds only when a file among its cache keys has changed.
            if self.commands.uv_syncs and "cache-keys" in read(project / "pyproject.toml"):
                continue
            in_place = (
                path for path in project.rglob("*.*.so") if "site-packages" not in path.parts
            )
            listed = (installed.folder.parent / name for name in installed.files())
            built = (path for path in (*listed, *in_place) if path.suffix == ".so")
            times = [path.stat().st_mtime for path in built if path.is_file()]
            for source in sources:
                if times and source.is_relative_to(project) and max(times) < source.stat().st_mtime:
                    yield (
                        f"{installed.name} was compiled before {self._shown(source)} changed",
                        "Build it in the check, as in `pip install -e . && pytest`.",
                    )

    def _pnpm_copies(self) -> Iterator[Leak]:
        """Finds stale copies that pnpm made of `file:` and injected packages."""
        for entry in self.copy.root.glob("node_modules/.pnpm/*@file+*"):
            package, _, place = entry.name.partition("@file+")
            installed = entry / "node_modules" / package.replace("+", "/")
            for path in self.changed:
                folders = (folder for folder in path.parents if (folder / "package.json").exists())
                folder = next(folders, self.copy.root)
                spelled = str(self._shown(folder)).replace("/", "+")
                twin = installed / path.relative_to(folder)
                if (
                    f"{place}_".startswith(f"{spelled}_")
                    and twin.exists()
                    and not _same(path, twin)
                ):
                    yield (
                        f"Node would load pnpm's copy of {self._shown(path)}",
                        "Start the check with `pnpm install --offline --force &&`.",
                    )


def _interpreter_of(program: Path) -> Path | None:
    if _PYTHON.fullmatch(program.name):
        return Path(os.path.normpath(program)) if os.path.isfile(program) else None
    script = split_script(read(program)) if os.access(program, os.X_OK) else None
    return Path(script[0]) if script else None


def _same(first: Path, second: Path) -> bool:
    if not first.is_file() or not second.is_file():
        return first.is_file() == second.is_file()
    return filecmp.cmp(first, second, shallow=False)
