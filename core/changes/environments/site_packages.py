"""Reads what is installed in a Python environment, without running any of it."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from routedeck.core.changes.environments.rewriting import read

_DESCRIBE = """\
import sys
sys.path = [folder for folder in sys.path if folder]
import json, site, sysconfig
sites = [folder for folder in sys.path if folder in site.getsitepackages() + [site.USER_SITE]]
scripts = [site.getuserbase() + "/bin", sysconfig.get_path("scripts")]
print(json.dumps([sys.executable, sys.prefix, "%d.%d" % sys.version_info[:2], sites, scripts]))
"""
_QUOTED_PATH = re.compile(r"""(['"])(/.*?)\1""")


@dataclass(frozen=True)
class Interpreter:
    program: Path
    prefix: Path
    version: str
    sites: list[Path]
    script_folders: list[Path]


def ask_interpreter(program: str, folder: Path, env: Mapping[str, str]) -> Interpreter | None:
    """Runs a user's interpreter to get its paths. It may be a shim that depends on `folder`."""
    try:
        output = subprocess.run(
            [program, "-B", "-c", _DESCRIBE],
            cwd=folder,
            env={name: value for name, value in env.items() if name != "PYTHONPATH"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=60,
        ).stdout
        executable, prefix, version, sites, scripts = json.loads(output.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None
    folders = [*map(Path, scripts), Path(executable).parent]
    return Interpreter(Path(executable), Path(prefix), version, [*map(Path, sites)], folders)


def is_environment(prefix: Path) -> bool:
    """Whether it is a venv or a conda environment, other than conda's shared base."""
    is_conda = (prefix / "conda-meta").is_dir() and not (prefix / "condabin").exists()
    return is_conda or (prefix / "pyvenv.cfg").is_file()


def sites_of(prefix: Path) -> list[Path]:
    return sorted({site.resolve() for site in prefix.glob("lib/*/site-packages")})


def path_files(site: Path) -> list[Path]:
    """The files that extend Python's import path: .pth files, and the modules they import."""
    found = [*site.glob("*.pth"), *site.glob("*.egg-link")]
    lines = (line for path in found for line in read(path).splitlines())
    words = {word for line in lines if line.startswith("import") for word in re.split(r"\W", line)}
    modules = (site / f"{word}.py" for word in sorted(words) if len(word) < 250)
    return [*found, *filter(Path.is_file, modules)]


def imported_paths(sites: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
    """Each file that extends Python's import path, with each real path that it names."""
    for file in (file for site in sites for file in path_files(site)):
        for line in read(file).splitlines():
            if file.suffix == ".py" or line.startswith("import"):
                paths = [path for _, path in _QUOTED_PATH.findall(line) if path.strip("/")]
            else:
                paths = [line.rstrip()] if line.strip() and not line.startswith("#") else []
            for path in paths:
                yield file, Path(os.path.realpath(file.parent / path))


def imports_from(sites: Iterable[Path], folder: Path) -> bool:
    return any(path.is_relative_to(folder) for _, path in imported_paths(sites))


@dataclass(frozen=True)
class Distribution:
    folder: Path
    """The .dist-info folder."""
    source: Path | None
    """The local folder that it was installed from."""
    editable: bool

    @property
    def name(self) -> str:
        return normalized(self.folder.name.partition("-")[0])

    def files(self) -> list[str]:
        """The installed files, relative to site-packages."""
        return [line.rsplit(",", 2)[0] for line in read(self.folder / "RECORD").splitlines()]


def distributions(sites: Iterable[Path]) -> Iterator[Distribution]:
    for folder in (folder for site in sites for folder in site.glob("*.dist-info")):
        try:
            origin = json.loads(read(folder / "direct_url.json"))
            source = Path(os.path.realpath(unquote(origin["url"]).removeprefix("file://")))
            yield Distribution(folder, source, bool(origin["dir_info"].get("editable")))
        except (ValueError, LookupError, TypeError, AttributeError):
            yield Distribution(folder, None, False)


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
