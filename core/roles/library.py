"""Finds roles: the routing roles, the named ones that come with routedeck, and the user's."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.files import MAX_SETTINGS
from routedeck.core.base.home import Home
from routedeck.core.config.documents import read_document, read_toml, validated
from routedeck.core.model.requests import Delegate
from routedeck.core.model.tasks import ROLE_ALIASES, Role
from routedeck.core.roles.plugin_format import plugin_role
from routedeck.core.roles.role import NamedRole

_ROUTING: dict[Role, str] = {
    "standard": "Everyday work, in the balanced pool.",
    "deep": "Hard reasoning, in the advanced pool.",
    "review": "Judging other work, in the advanced pool.",
    "vision": "Work on images, on a route that passed the image probe.",
    "domain": "Specialist work, on a route that a person attested for it.",
}


class RoleLibrary:
    def __init__(self, home: Home) -> None:
        shipped = tomllib.loads(Path(__file__).with_name("named.toml").read_text(encoding="utf-8"))
        self._built_in = {
            str(role): NamedRole(description=text, role=role) for role, text in _ROUTING.items()
        } | msgspec.convert(shipped, dict[str, NamedRole])
        # If two files have the same name, the one in our own format wins.
        found = sorted(home.roles.glob("*"))
        files = [path for end in (".json", ".toml") for path in found if path.suffix.lower() == end]
        self.files = {file.stem: file for file in files if not file.name.startswith(".")}

    @property
    def names(self) -> list[str]:
        return list(self._built_in | self.files)

    def get(self, name: str) -> NamedRole:
        """Loads a role. A broken file is an error only for its own role."""
        name = ROLE_ALIASES.get(name, name)
        if name not in self.names:
            hint = f"The roles are: {', '.join(self.names)}."
            raise Refusal("UNKNOWN_ROLE", f'There is no role "{name}".', hint)
        if (file := self.files.get(name)) is None:
            return self._built_in[name]
        if name in _ROUTING:
            raise BadInput("BAD_CONFIG", f"{file} has the name of a routing role.", "Rename it.")
        role = _role_in(file)
        # The plugin's `general` has full permission. Here each call must ask for that.
        locked = role.permission == "readonly"
        return replace(role, permission=None) if name == "general" and not locked else role

    def listing(self) -> list[dict[str, Any]]:
        listed = []
        for name in self.names:
            try:
                fields = msgspec.to_builtins(self.get(name), order="deterministic")
            except BadInput as problem:
                fields = {"error": f"{problem.message} {problem.hint}"}
            file = self.files.get(name)
            listed.append({"id": name, "file": file and str(file), **fields})
        return listed

    def is_read_only(self, name: str) -> bool:
        return name in self.names and self.get(name).permission == "readonly"


def _role_in(file: Path) -> NamedRole:
    if file.suffix.lower() == ".toml":
        document = read_toml(file, "BAD_CONFIG")
        role = validated(document, NamedRole, file, "BAD_CONFIG")
    else:
        document = read_document(file, "BAD_CONFIG", max_bytes=MAX_SETTINGS)
        role = plugin_role(document, file)
    # An empty file would replace a built-in role and remove its limits.
    if not document:
        raise BadInput("BAD_CONFIG", f"{file} is empty.", "Describe the role, or delete the file.")
    return role


def with_role(request: Delegate, home: Home) -> tuple[Delegate, int | None]:
    """Applies the request's role. Also returns the levels of children that the role allows."""
    if request.role is None:
        return request, None
    role = RoleLibrary(home).get(request.role)
    return role.applied_to(request), role.levels
