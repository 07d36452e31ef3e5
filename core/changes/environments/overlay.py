"""Creates a small venv on top of an interpreter that is too widely shared to copy.

The venv sees the interpreter's packages, and receives any new installs.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from routedeck.core.changes.environments.rewriting import join_script, read, split_script
from routedeck.core.changes.environments.site_packages import (
    Interpreter,
    distributions,
    path_files,
)

SHARED_FILE = "0-routedeck-shared.pth"
_MAX_SCRIPT_BYTES = 1 << 16
_PYTHON_SCRIPT = re.compile(rb"#!.*?(python|pypy)", re.DOTALL)


def make_overlay(python: Interpreter, prefix: Path, env: Mapping[str, str]) -> None:
    """Creates the venv. The caller must rewrite the user's paths in the copied files."""
    site, scripts = prefix / f"lib/python{python.version}/site-packages", prefix / "bin"
    site.mkdir(parents=True)
    scripts.mkdir()
    (prefix / "pyvenv.cfg").write_text(
        f"home = {python.program.resolve().parent}\n"
        f"include-system-site-packages = false\nversion = {python.version}\n"
    )
    for name in ("python", "python3", f"python{python.version}"):
        (scripts / name).symlink_to(python.program.resolve())
    # Listed as plain folders, so that Python does not run their own .pth files. Sorts first.
    (site / SHARED_FILE).write_bytes(b"".join(bytes(shared) + b"\n" for shared in python.sites))
    for shared in reversed(python.sites):
        for file in path_files(shared):
            (site / file.name).write_bytes(os.fsencode(_with_absolute_paths(file)))
    for installed in distributions(python.sites):
        if installed.editable:
            shutil.copytree(installed.folder, site / installed.folder.name, dirs_exist_ok=True)
    for folder in dict.fromkeys(python.script_folders):
        for script in _python_scripts(folder):
            _take_script(script, python, scripts, env)


def _with_absolute_paths(file: Path) -> str:
    if file.suffix != ".pth":
        return read(file)
    lines = (line for line in read(file).splitlines() if line.strip())
    code = ("#", "import ", "import\t")
    return "".join(f"{line if line.startswith(code) else file.parent / line}\n" for line in lines)


def _python_scripts(folder: Path) -> Iterator[Path]:
    """The folder's Python scripts. Reads only each file's start, as /usr/bin has thousands."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file() and entry.stat().st_size <= _MAX_SCRIPT_BYTES:
                    with open(entry, "rb", buffering=0) as file:
                        if _PYTHON_SCRIPT.match(file.read(1024)):
                            yield Path(entry)


def _take_script(script: Path, python: Interpreter, scripts: Path, env: Mapping[str, str]) -> None:
    """Copies a script such as pytest with the venv's interpreter in its shebang."""
    target = scripts / script.name
    parts = split_script(read(script))
    if target.exists() or not parts or Path(parts[0]).resolve() != python.program.resolve():
        return
    # Copy it only if the user's PATH finds it, directly or by a shim, so that it shadows nothing.
    found = shutil.which(script.name, path=env.get("PATH", ""))
    if found and (Path(found).samefile(script) or Path(found).parent.name == "shims"):
        target.write_bytes(os.fsencode(join_script(str(scripts / "python"), *parts[1:])))
        target.chmod(0o755)
