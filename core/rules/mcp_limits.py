"""Limits what an MCP client may start and read."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, edit_config
from routedeck.core.base.home import expanded
from routedeck.core.base.system import real_path
from routedeck.core.config.settings import McpSettings
from routedeck.core.model.permissions import Permission, exceeds, lowest
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.tasks import DataClass, strictest


class McpLimits(Struct, frozen=True, kw_only=True):
    permission: Permission
    folders: tuple[str, ...]
    """It must stay inside these, unless its permission is `full`."""
    data_class: DataClass

    @classmethod
    def of_agent(cls, settings: McpSettings, folder: str) -> "McpLimits":
        folders = (str(real_path(expanded(path))) for path in (folder, *settings.folders))
        return cls(
            permission=settings.permission, folders=tuple(folders), data_class=settings.data_class
        )

    def inside(self, run: Run | None, ceiling: Permission) -> "McpLimits":
        """Return the limits for a child of ours, whose model and data class are known."""
        own: tuple[str, ...] = (run.scope.cwd, run.folder) if run else ()
        folders = own
        if ceiling == "full":
            folders = self.folders
        elif self.permission != "full":
            shared = (path for path in (*own, *self.folders) if _in(path, own) and self.holds(path))
            folders = tuple(dict.fromkeys(shared))
        return replace(
            self,
            permission=lowest(self.permission, ceiling),
            folders=folders,
            data_class=strictest("internal", run.task.data_class if run else "public"),
        )

    def holds(self, path: str) -> bool:
        return self.permission == "full" or _in(path, self.folders)

    def check_scope(self, scope: Scope, reads: Sequence[str] = ()) -> None:
        if exceeds(scope.permission, self.permission):
            message = (
                f"This caller is limited to {self.permission}, and this needs {scope.permission}."
            )
            raise _beyond(message, "permission")
        if scope.read_key_files and self.permission != "full":
            raise _beyond("This caller may not have key files read.", "permission")
        if not all(map(self.holds, (scope.cwd, *reads))):
            raise _beyond(f"This caller may only work inside {', '.join(self.folders)}.", "folders")

    def check_class(self, data_class: DataClass, work: str = "This work") -> None:
        if strictest(data_class, self.data_class) != self.data_class:
            raise Refusal(
                "DATA_CLASS_NOT_CLEARED",
                f"{work} is {data_class}. Its text would go to the caller's own model, "
                f"which is cleared for {self.data_class} data.",
                _ask_for("data_class"),
            )

    def check_reading(self, run: Run, floor: DataClass) -> None:
        """Refuse a run that it may not read. `floor` is the folder's data class as of now."""
        self.check_scope(replace(run.scope, permission="readonly"))
        self.check_class(strictest(run.task.data_class, floor))


def _in(path: str, folders: Sequence[str]) -> bool:
    return any(map(real_path(Path(path)).is_relative_to, folders))


def _beyond(message: str, key: str) -> Refusal:
    return Refusal("PERMISSION_ESCALATION_BLOCKED", message, _ask_for(key))


def _ask_for(key: str) -> Hint:
    return edit_config(f"Ask the operator, who sets `{key}` under [mcp] in config.toml.")
