"""Real installers that work with no network, from what tests/install-real fetched."""

import os

from tests.kit.real import installed


def offline(folder, collection):
    """Variables for a user's shell. `collection` is "projects" or "installers"."""
    real, links = installed(collection), folder / "tools"
    links.mkdir()
    tools = {"python3": (real / "bin/python").resolve()}
    if collection == "installers":
        tools |= {name: real / "bin" / name for name in ("uv", "poetry")}
        tools["pnpm"] = real / "pnpm/bin/pnpm"
    for name, target in tools.items():
        (links / name).symlink_to(target)
    path = [links, installed("node") / "bin", real / "rust/bin", os.defpath]
    return {
        "PATH": ":".join(map(str, path)),
        "REAL": str(real),
        "PIP_NO_INDEX": "1",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_FIND_LINKS": str(real / "wheels"),
        "UV_CONFIG_FILE": str(_uv_settings(folder, real)),
        "npm_config_update_notifier": "false",
    }


def _uv_settings(folder, real):
    file = folder / "uv.toml"
    file.write_text(f'no-index = true\nfind-links = ["{real}/wheels"]\n')
    return file
