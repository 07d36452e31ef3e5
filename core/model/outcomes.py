"""How one task went for one model, and the name under which a model is scored."""

import re
from typing import Literal

from msgspec import Struct

from routedeck.core.model.providers import maker, maker_of_model
from routedeck.core.model.records.routes import Route

Part = Literal["author", "reviewer"]
_RELEASE = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|latest)$|\[1m\]$")


class Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """It holds no free text, so it outlasts `forget`. None always means "not known"."""

    seq: int
    """The task's first event, which orders outcomes."""
    part: Part
    repository: str
    route: str
    asked: str
    """The model that the route asked for. It may be an alias, or an agent's default."""
    model: str
    """The model that answered."""
    shared: str | None = None
    """Names the task, if other models got the same one."""
    succeeded: bool | None = None
    """An author's first attempt was good, or a reviewer's first verdict was right."""
    verified: bool | None = None
    """At the first review. For a reviewer, this is its own verdict."""
    landed: bool | None = None
    undone: bool | None = None
    cost_usd: float | None = None
    subscription: bool = False
    # An author's
    checks: bool | None = None
    won: bool | None = None
    solved: bool | None = None
    ms: int | None = None
    # A reviewer's
    author: str | None = None
    """The model that wrote the work."""
    good: bool | None = None
    """Whether the work turned out to be good."""


def model_name(route: Route, served: str | None = None) -> str:
    """One name for a model and its effort, whichever backend or login reaches it.

    The `served` name counts where it spells out an alias, or the route names no model. A gateway
    that picks among models is scored as a whole.
    """
    asked, answered = (_plain(name or "") for name in (route.model, served))
    is_alias = set(asked.split("-")) - {""} <= set(answered.split("-"))
    name = answered if is_alias else asked
    if not name:
        name = f"{route.backend} default"
    elif not maker_of_model(name) and (provider := maker(route.provider)):
        name = f"{provider}/{name}"  # Two makers may both call a model "large".
    return f"{name}@{route.effort}" if route.effort else name


def _plain(model: str) -> str:
    name = _RELEASE.sub("", model.casefold().rpartition("/")[2])
    # Gateways write claude-opus-4.5 for claude-opus-4-5.
    return name.replace(".", "-") if name.startswith("claude") else name
