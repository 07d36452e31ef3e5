"""Rewrites the references to the user's checkout so that they point into a copy of it.

An environment inside the checkout is part of the copy, and one outside is copied here. Then the
files, links and variables that contain the old paths are rewritten.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.environments import cargo, outside
from routedeck.core.changes.environments.commands import Commands
from routedeck.core.changes.environments.installed_copies import installed_copies, prefer_sources
from routedeck.core.changes.environments.isolation import LeakSearch
from routedeck.core.changes.environments.layout import Copy, Notes
from routedeck.core.changes.environments.moves import Moves
from routedeck.core.changes.environments.overlay import make_overlay
from routedeck.core.changes.environments.python_choice import choose_environment, python_on_path
from routedeck.core.changes.environments.rewriting import links_in, named, rewrite_folder
from routedeck.core.changes.environments.site_packages import (
    Interpreter,
    ask_interpreter,
    distributions,
    is_environment,
    sites_of,
)
from routedeck.core.changes.environments.uv_stamps import renew_stamp
from routedeck.core.changes.files.scan import Listing, scan
from routedeck.core.changes.git.command import at
from routedeck.core.rules.key_files import named_as_key_file

_MANIFEST = re.compile(
    rb"/(?:pyproject\.toml|setup\.(?:py|cfg)|requirements[^/\0]*\.txt|Pipfile|environment\.ya?ml"
    rb"|pixi\.toml|Cargo\.toml|pyvenv\.cfg)\0"
)
_DEPENDENCY_FOLDERS = (".venv", "venv", "env", "node_modules")
# These locate the state and logins of routedeck and the agent programs, so they are not rewritten.
_UNMOVED = re.compile(r"HOME|TMPDIR|(ROUTEDECK|XDG|CLAUDE|CODEX|GROK|GEMINI|QWEN|OPENCODE|DSH)_.*")


def relocate(copy: Copy, files: Listing, ignored: Listing, env: Mapping[str, str]) -> list[bytes]:
    """Relocates a new or updated copy. Returns the names that it wrote or removed there.

    `files` is all that was copied, and `ignored` the part of it that may be rewritten.
    """
    links = links_in(files)
    projects, crates, inside = _survey(copy, files, ignored)
    ignored_links = [at(copy.original, name) for name in links if name in ignored]
    prefix, shared = _python_for(copy.original, projects, env)

    moves = copy.moves()
    places = {}
    for spelling in _outside_folders(copy, prefix, ignored, ignored_links, env):
        source = spelling.resolve()
        places[source] = outside.place_for(source, copy.private)
        moves.add(source, places[source])
        moves.add(spelling, places[source])
    for value in env.values():
        moves.learn_spellings(value)

    outside.clear_except(copy.private, places.values())
    for source, place in places.items():
        if source.is_dir():
            rewrite_folder(source, place, outside.copy_folder(source, place), moves)
    rewritten = rewrite_folder(copy.original, copy.root, ignored, moves)
    if crates:
        rewritten += cargo.forget_own_builds(copy.root, crates, ignored)

    python = prefix and Path(moves.path(str(prefix.resolve())))
    if shared:
        python = copy.private / "python"
        make_overlay(shared, python, env)
        rewrite_folder(python, python, scan(python).files, moves)
    projects = [Path(moves.path(str(project))) for project in projects]
    for folder in {*inside, *places.values(), *filter(None, [python])}:
        extra_sites = shared.sites if shared and folder == python else []
        for path in _adjust_installs(copy, sites_of(folder), extra_sites, projects):
            if path.is_relative_to(copy.root):
                rewritten.append(bytes(path.relative_to(copy.root)))

    Notes(
        moves={os.fsencode(old): os.fsencode(new) for old, new in moves.folders.items()},
        python=bytes(python) if python else None,
        projects=[*map(bytes, projects)],
        crates=[*map(bytes, crates)],
        links=[name for name in links if name not in ignored],
        uses_pnpm=b"node_modules/.modules.yaml" in ignored,
    ).save(copy)
    return rewritten


def environment(copy: Copy, env: Mapping[str, str]) -> dict[str, str]:
    """The variables for every process that works in the copy."""
    notes = Notes.load(copy)
    moves = copy.moves()
    for old, new in notes.moves.items():
        moves.add(os.fsdecode(old), os.fsdecode(new))
    moved = {name: _moved_value(name, value, moves) for name, value in env.items()}
    if notes.python:
        _activate(Path(os.fsdecode(notes.python)), copy.root, moved)
    # Otherwise a new install shares hard links with the user's, through the installer's cache.
    if notes.projects:
        moved["UV_LINK_MODE"] = "copy"
    if notes.uses_pnpm:
        for name in ("npm_config_package_import_method", "pnpm_config_package_import_method"):
            moved[name] = "clone-or-copy"
    if crates := [Path(os.fsdecode(crate)) for crate in notes.crates]:
        moved |= cargo.output_variables(copy.original, copy.root, copy.private, crates, moved)
    return moved


def as_if_copied(checkout: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """The variables with the PATH that a copy of this checkout would have."""
    # There is no file listing yet, so search only the top two levels.
    below = (path.parent for depth in ("*", "*/*") for path in checkout.glob(f"{depth}/*venv"))
    prefix = choose_environment(checkout, [checkout, *dict.fromkeys(below)], env)
    return {**env, "PATH": f"{prefix}/bin:{env.get('PATH', os.defpath)}"} if prefix else env


def check_isolated(
    copy: Copy,
    changed: Collection[bytes],
    env: Mapping[str, str],
    commands: Sequence[str],
    folder: Path,
) -> None:
    """Raises a Refusal if a check in `folder` would run the user's version of a changed file."""
    if changed:
        env = environment(copy, env)
        for cause, fix in LeakSearch(copy, changed, env, Commands(commands, folder, env)).leaks():
            message = f"The checks would not test the changed files: {cause}."
            raise Refusal("CHECK_NOT_ISOLATED", message, fix)


def _survey(
    copy: Copy, files: Listing, ignored: Listing
) -> tuple[list[Path], list[Path], list[Path]]:
    """The original's Python projects, and the copy's crates and venvs, the outermost first."""
    projects, crates, venvs = {}, [], []
    for name in sorted(named(files, _MANIFEST), key=lambda name: (name.count(b"/"), name)):
        folder, _, file = name.rpartition(b"/")
        if file == b"pyvenv.cfg":
            venvs += [at(copy.root, folder)] if name in ignored else []
        elif folder and name in ignored:
            continue
        elif file == b"Cargo.toml":
            crates.append(at(copy.root, folder))
        else:
            projects[folder] = at(copy.original, folder)
    return [*projects.values()], crates, venvs


def _python_for(
    checkout: Path, projects: Sequence[Path], env: Mapping[str, str]
) -> tuple[Path | None, Interpreter | None]:
    """The project's own environment, or else the shared interpreter that it uses."""
    prefix, program = choose_environment(checkout, projects, env), python_on_path(env)
    if prefix or not projects or not program:
        return prefix, None
    python = ask_interpreter(program, checkout, env)
    if python and is_environment(python.prefix):
        return python.prefix, None
    return None, python


def _outside_folders(
    copy: Copy, prefix: Path | None, ignored: Listing, links: list[Path], env: Mapping[str, str]
) -> Iterator[Path]:
    """The dependency folders that are not among the copy's ignored files."""
    if prefix:
        name = os.fsencode(os.path.relpath(prefix.resolve(), copy.original))
        if name + b"/pyvenv.cfg" not in ignored and name + b"/conda-meta/history" not in ignored:
            yield prefix
    linked = [path for path in links if path.name in _DEPENDENCY_FOLDERS]
    folders = [path for path in linked if is_environment(path) or path.name == "node_modules"]
    if (for_uv := Path(env.get("UV_PROJECT_ENVIRONMENT", ""))).is_absolute():
        folders += [for_uv] if is_environment(for_uv) or not for_uv.exists() else []
    yield from (path for path in folders if not path.resolve().is_relative_to(copy.original))


def _adjust_installs(
    copy: Copy, sites: Sequence[Path], shared_sites: Sequence[Path], projects: Sequence[Path]
) -> Iterator[Path]:
    """Adjusts the installs of the repository's own projects. Yields the files that it wrote."""
    sites = [site for site in sites if any(map(site.is_relative_to, (copy.root, copy.side)))]
    for installed in distributions(sites):
        if installed.source and installed.source.is_relative_to(copy.root):
            old = copy.original / installed.source.relative_to(copy.root)
            yield from filter(None, [renew_stamp(installed.folder, old, installed.source)])
    for site in sites:
        copies = list(installed_copies([site, *shared_sites], projects))
        yield from filter(None, [prefer_sources(site, copies)])


def _moved_value(name: str, value: str, moves: Moves) -> str:
    if "/" not in value or _UNMOVED.fullmatch(name):
        return value
    moves.learn_spellings(value)
    moved = moves.text(value)
    # Key files and sockets are not copied.
    if moved != value and (named_as_key_file(Path(value)) or name.endswith("_SOCK")):
        return moved if os.path.exists(moved) else value
    return moved


def _activate(prefix: Path, root: Path, env: dict[str, str]) -> None:
    scripts, program = prefix / "bin", python_on_path(env)
    if not program or Path(program).parent != scripts:
        env["PATH"] = f"{scripts}:{env.get('PATH', os.defpath)}"
    env.pop("VIRTUAL_ENV", None)
    if not (prefix / "conda-meta").is_dir():
        env["VIRTUAL_ENV"] = str(prefix)
        return
    env["CONDA_PREFIX"] = str(prefix)
    if not prefix.is_relative_to(root):
        # Make `conda run -n NAME` find the copy. conda accepts only one of these two variables.
        name = "CONDA_ENVS_DIRS" if "CONDA_ENVS_DIRS" in env else "CONDA_ENVS_PATH"
        env[name] = ":".join(filter(None, [str(prefix.parent), env.get(name)]))
