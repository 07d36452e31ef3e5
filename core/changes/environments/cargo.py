"""Keeps cargo in a copy from running, or overwriting, what was built from the user's checkout."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from routedeck.core.changes.environments.rewriting import named, read
from routedeck.core.changes.git.command import at

_FINGERPRINT = re.compile(rb"/\.fingerprint/[^/\0]+/")
_OUTPUT_FOLDERS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def forget_own_builds(root: Path, crates: Sequence[Path], ignored: Iterable[bytes]) -> list[bytes]:
    """Removes the fingerprints of the repository's own crates, and returns their names.

    cargo would consider those builds fresh, although they contain the user's path from
    CARGO_MANIFEST_DIR. The builds of other crates are kept.
    """
    own = {_toml(crate / "Cargo.toml").get("package", {}).get("name") for crate in crates}
    stale = [
        name
        for name in named(ignored, _FINGERPRINT)
        if at(root, name).parent.name.rpartition("-")[0] in own
    ]
    for name in stale:
        at(root, name).unlink(missing_ok=True)
    return stale


def output_variables(
    checkout: Path, root: Path, private: Path, crates: Sequence[Path], env: Mapping[str, str]
) -> dict[str, str]:
    """Variables that redirect cargo's output to `private` if it would go outside the copy.

    In a shared folder, the copy's builds would overwrite the user's.
    """
    home = Path(env.get("CARGO_HOME") or Path(env.get("HOME", "/"), ".cargo"))
    places = (*crates, *root.parents, *checkout.parents)
    configs = [
        (folder.parent, _toml(folder / name).get("build", {}))
        for folder in (*(place / ".cargo" for place in places), home)
        for name in ("config", "config.toml")
    ]
    variables = {}
    for key, names in _OUTPUT_FOLDERS.items():
        settings = [root / env[name] for name in names if env.get(name)]
        settings += [base / build[key] for base, build in configs if key in build]
        settings += [crate / "target" for crate in crates if key == "target-dir"]
        if any(
            "{" in str(folder) or not folder.resolve().is_relative_to(root.resolve())
            for folder in settings
        ):
            variables[names[0]] = str(private / key)
    return variables


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read(path).removeprefix("\ufeff"))
    except ValueError:
        return {}  # cargo reports the syntax error itself.
