"""Small venvs, written out as installers write them."""

import sys
from pathlib import Path

from tests.core.changes.repos import write

PYTHON = Path(sys.executable).resolve()
VERSION = "{}.{}".format(*sys.version_info)
SITE = f"lib/python{VERSION}/site-packages"
SOURCE = "src/shop/__init__.py"
CODE = "def main(): print(__file__)\n"


def script(path, interpreter):
    write(path.parent, {path.name: f"#!{interpreter}\nimport shop\nshop.main()\n"})
    path.chmod(0o755)


def venv(prefix, files):
    config = f"home = {PYTHON.parent}\ninclude-system-site-packages = false\n"
    write(prefix, {"pyvenv.cfg": config})
    write(prefix / SITE, {"library.py": "", **files})
    script(prefix / "bin/shop", prefix / "bin/python")
    for name in ("python", "python3"):
        (prefix / "bin" / name).symlink_to(PYTHON)
    return prefix


def editable(prefix, project):
    return venv(prefix, {"__editable__.shop.pth": f"{project}/src\n"})
