"""Validates a plan, and lists everything that is wrong with it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from routedeck.core.base.errors import BadInput
from routedeck.core.config.validation import ValidationIssue, choose, type_issues
from routedeck.core.plans.graph import cycles_in, needs_of
from routedeck.core.plans.spec import (
    CAMEL,
    GENERATED,
    MAX_STAGES,
    SNAKE,
    PlanBudget,
    PlanSpec,
    Stage,
    rename_keys,
)

MAX_PLAN = 1_000_000
_MAX_LISTED = 200
_NULLABLE = {
    field.name for part in (Stage, PlanBudget) for field in fields(part) if field.default is None
}
_SNAKE_KEY = re.compile(rf"\b({'|'.join(CAMEL)})\b")


def checked(document: Mapping[str, Any], base: Mapping[str, Any] | None = None) -> PlanSpec:
    """Return the document's spec. Its keys replace those of `base`, and null removes one."""
    merged = {**(base or {}), **rename_keys(dict(document), SNAKE)}
    given = {key: new for key, new in merged.items() if key not in GENERATED and new is not None}
    if len(msgspec.json.encode(given)) > MAX_PLAN:
        hint = "Put the material in files, and name them."
        raise BadInput("INVALID_PLAN", f"The plan is over {MAX_PLAN:,} bytes.", hint)
    problems = [
        _SNAKE_KEY.sub(lambda key: CAMEL[key[0]], f"{issue.key} {issue.what}. {issue.fix}")
        for issue in (*type_issues(given, PlanSpec), *_blanks(given))
    ]
    problems += _graph_problems(readable_stages(given)[:MAX_STAGES])
    if problems:
        raise rejection(problems)
    spec = msgspec.convert(given, PlanSpec)
    others = (name for name in dict.fromkeys(spec.secondary_patterns) if name != spec.pattern)
    return replace(spec, secondary_patterns=tuple(others))


def rejection(problems: Sequence[str]) -> BadInput:
    listed = [*problems[:_MAX_LISTED]]
    if len(problems) > _MAX_LISTED:
        listed.append(f"… and {len(problems) - _MAX_LISTED:,} more.")
    message = "\n- ".join(["The plan was rejected, and nothing was stored:", *listed])
    return BadInput("INVALID_PLAN", message, details={"problems": listed})


def readable_stages(spec: Mapping[str, Any]) -> list[Stage]:
    """Return the readable parts of the stages of a spec that may be malformed."""
    listed = spec.get("stages")
    stages = []
    for given in listed if isinstance(listed, list) else ():
        with suppress(msgspec.ValidationError):
            stages.append(msgspec.convert(given, Stage))
            continue
        if isinstance(given, dict) and isinstance(name := given.get("name"), str) and name.strip():
            sound = {key: value for key, value in given.items() if _fits(key, value)}
            # Links that cannot be read must not be mistaken for the default.
            links = {"depends_on": ()} if "depends_on" in given else {}
            stages.append(msgspec.convert(links | sound, Stage))
    return stages


def _fits(key: str, value: object) -> bool:
    with suppress(msgspec.ValidationError):
        return key in Stage.__struct_fields__ and bool(
            msgspec.convert({"name": "x", key: value}, Stage)
        )
    return False


def _blanks(spec: Mapping[str, Any]) -> Iterator[ValidationIssue]:
    """Report keys without a value, which would pass for no limit or the default dependency."""
    stages = spec.get("stages")
    tables: list[tuple[tuple[str, ...], Any]] = [(("budget",), spec.get("budget"))]
    if isinstance(stages, list):
        tables += ((("stages", str(number)), stage) for number, stage in enumerate(stages, 1))
    for path, table in tables:
        for key, value in table.items() if isinstance(table, dict) else ():
            if value is None and key in _NULLABLE:
                yield ValidationIssue(
                    (*path, key), "has no value", "Give it one, or remove the key."
                )


def _graph_problems(stages: Sequence[Stage]) -> Iterator[str]:
    names = Counter(stage.name for stage in stages)
    for name, count in names.items():
        if count > 1:
            yield f'{count} stages are named "{name}". Give each a name of its own.'
    needs, guesses = needs_of(stages), _MAX_LISTED
    for stage in stages:
        for verb, linked in (("depends on", stage.depends_on), ("has the branch", stage.branches)):
            for name in dict.fromkeys(linked or ()):
                if name not in names:
                    # Guessing compares with every name, so only the first errors get a guess.
                    known = [other[:80] for other in names] if (guesses := guesses - 1) > 0 else []
                    advice = choose(name[:80], known, "Name a stage of this plan.")
                    yield f'Stage "{stage.name}" {verb} "{name}", which is not a stage. {advice}'
        for branch in stage.branches or ():
            if stage.name not in needs.get(branch, (stage.name,)):
                yield f'Stage "{branch}" is a branch of "{stage.name}", so it must depend on it.'
        if len(set(stage.branches or ())) == 1:
            yield f'Stage "{stage.name}" has only one branch. A choice takes two or more.'
    if len(names) == len(stages):
        implied = {stage.name for stage in stages if stage.depends_on is None}
        yield from (_loop(cycle, implied) for cycle in cycles_in(needs))


def _loop(cycle: list[str], implied: set[str]) -> str:
    if len(cycle) == 2:
        return f'Stage "{cycle[0]}" depends on itself.'
    said = "These stages wait for each other: " + " → ".join(f'"{name}"' for name in cycle) + "."
    for name, need in pairwise(cycle):
        if name in implied:
            return f'{said} "{name}" has no dependsOn, so it follows "{need}". Give it [].'
    return said
