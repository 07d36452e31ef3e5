"""A named role, and how it changes a request."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.config.backend_settings import Count, Settings, Word
from routedeck.core.model.permissions import Permission, Tool, tools_for
from routedeck.core.model.requests import Delegate
from routedeck.core.model.tasks import Role


class NamedRole(Settings, frozen=True, kw_only=True):
    description: str = ""
    instructions: str = ""
    role: Role = "standard"
    backend: Word | None = None
    """A backend's name, or a kind of backend."""
    model: Word | None = None
    permission: Permission | None = None
    """The default for a call that names none. No call can raise `readonly`."""
    persona: str | None = None
    tools: frozenset[Tool] | None = None
    max_tokens: Count | None = None
    levels: Annotated[int, Meta(ge=0)] | None = None
    """How many levels of children it may start."""

    def applied_to(self, request: Delegate) -> Delegate:
        """Fills in the role's defaults. The request's values win unless the role forbids them."""
        scope, pin, name = request.scope, request.pin, request.role
        permission = scope.permission
        if request.permission_from_role:
            permission = self.permission or "readonly"
        elif self.permission == "readonly" and scope.writes:
            message = f"The role {name} is read-only, and a call cannot raise it."
            raise Refusal(
                "ROLE_IS_READ_ONLY", message, Hint.of("Use ", option("role", "general"), ".")
            )
        tools, offered = scope.tools, frozenset(tools_for(permission))
        if self.tools is not None and not self.tools >= offered:
            tools = (offered if tools is None else tools) & self.tools
        return replace(
            request,
            prompt="\n\n".join(filter(None, [self.instructions, request.prompt])),
            persona=request.persona or self.persona,
            task=replace(request.task, role=self.role),
            scope=replace(
                scope,
                permission=permission,
                tools=tools,
                max_tokens=scope.max_tokens or self.max_tokens,
            ),
            pin=replace(pin, model=pin.model or self.model, role_backend=self.backend),
        )
