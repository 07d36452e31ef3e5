"""Chooses the fix that F5 stands for, and words it for the console."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from routedeck.core.base.fixes import EDIT_CONFIG, Fix

if TYPE_CHECKING:
    from routedeck.core.model.requests import Qualify

# For each fix that has a target: the console's action, and the verb in its label.
# With no action, F5 only selects the target.
_ACTIONS = {
    "qualify": ("probe", "probe"),
    "attest": ("attest", "attest"),
    "resume": ("resume", "resume"),
    "review": ("review", "review"),
    "fix": ("fix", "fix"),
    "send": ("send", "reply to"),
    "undo": ("undo", "undo"),
    "apply": ("apply", "apply"),
    "land": ("land", "land"),
    "discard": ("discard", "discard"),
    "plan_run": ("launch", "launch"),
    "plan_complete": ("complete", "complete"),
    "plan_retry": ("go_to", "decide on"),
    "answer": ("inbox", "answer"),
    "reconcile": ("inbox", "answer"),
    "wait": ("", "go to"),
    "show": ("", "go to"),
}
_RANKS = {"fix": -1, "show": 1, "edit": 2}
_EDITORS = {"config.toml": "configure", "console.toml": "preferences"}


class SuggestedFix(NamedTuple):
    action: str
    """The console's action, from `keys`."""
    label: str
    fix: Fix

    @property
    def keeps_dialog(self) -> bool:
        """Whether the refused dialog stays open while this is applied."""
        return self.fix.action in ("qualify", "attest", "trust", "edit")

    def probe_request(self) -> "Qualify":
        from routedeck.core.model.requests import Qualify  # Loading it would slow start-up.

        variant = {name: self.fix.options.get(name) for name in ("model", "effort")}
        fields = {"routes": [self.fix.target], "probes": self.fix.values("probe"), **variant}
        return msgspec.convert(fields, Qualify)


def suggest_fix(fixes: Iterable[Fix]) -> SuggestedFix | None:
    """The first fix that the console can apply. Fixing findings comes first, and editing last."""
    ordered = sorted(fixes, key=lambda fix: _RANKS.get(fix.action, 0))
    return next(filter(None, map(_worded, ordered)), None)


def _worded(fix: Fix) -> SuggestedFix | None:
    match fix:
        case Fix("init"):
            return _worded(EDIT_CONFIG)
        case Fix("edit", str(file)) if file in _EDITORS:
            return SuggestedFix(_EDITORS[file], f"edit {file}", fix)
        case Fix("trust"):
            return SuggestedFix("trust", "trust .routedeck.toml", fix)
        case Fix("review", None):
            return SuggestedFix("review_changes", "review your changes", fix)
        case Fix("send", str(target), {"route": _}):
            return SuggestedFix("handover", f"hand over {target}", fix)
        case Fix(action, str(target)) if action in _ACTIONS:
            name, verb = _ACTIONS[action]
            return SuggestedFix(name, f"{verb} {target}", fix)
    return None
