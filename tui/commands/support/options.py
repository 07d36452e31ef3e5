"""Arguments and options that several commands take."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.base.files import MAX_SETTINGS
from routedeck.core.config.documents import read_document
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.requests import (
    DEFAULT_CYCLES,
    MAX_PROMPT,
    Delegate,
    ReviewTerms,
)
from routedeck.core.model.tasks import Complexity, DataClass, Pool, Risk, Task
from routedeck.core.model.usage import Budget, OnLimit
from routedeck.core.rules.race_terms import as_race
from routedeck.tui.commands.support.completion import Named, completing_ids
from routedeck.tui.commands.support.lookup import TypedId, TypedIdOrRoute
from routedeck.tui.services.context import absolute, folder_for_tools
from routedeck.tui.terminal import output


def _under(heading: str, text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=heading, **settings)


_routing = partial(_under, "Routing")
_review = partial(_under, "Review")
_child = partial(_under, "The agent")


def utf8(word: str) -> str:
    try:
        word.encode()
    except UnicodeEncodeError:
        raise BadParameter("it is not UTF-8 text") from None
    return word


def _nonempty_id(word: str) -> str:
    """Rejects an empty id, so that an unset shell variable is not taken for a missing option."""
    if not word.strip():
        raise BadParameter("it is empty")
    return utf8(word)


def _id_parser(kinds: Sequence[Named]) -> Callable[[str], str]:
    """A record may be named by the start of its id. A name from the config must be whole."""
    if kinds and set(kinds) <= {"route", "backend", "role", "stage"}:
        return _nonempty_id
    typed = TypedIdOrRoute if "route" in kinds else TypedId
    return lambda word: typed(_nonempty_id(word))


def reject_nan(value: float | None) -> float | None:
    """Rejects NaN, which passes every range check and would mean no limit."""
    if value is not None and math.isnan(value):
        raise BadParameter("it is not a number")
    return value


def id_argument(metavar: str, text: str, *kinds: Named, harness: bool = False) -> Any:
    """An argument that is an id of these kinds. `harness` also completes the harness's ids."""
    offers = completing_ids(*kinds, harness=harness)
    return Argument(metavar=metavar, help=text, parser=_id_parser(kinds), autocompletion=offers)


def id_option(kind: Named, text: str, heading: str | None = None, *, harness: bool = False) -> Any:
    """An option whose value is an id of this kind."""
    return Option(
        metavar=kind.upper(),
        help=text,
        parser=_id_parser([kind]),
        autocompletion=completing_ids(kind, harness=harness),
        rich_help_panel=heading,
    )


AllowMasked = Annotated[
    bool,
    Option(
        "--allow-masked",
        help="If a secret in its history is no longer known, send models the masked text.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunId = Annotated[str, id_argument("RUN", "A run's id; `routedeck runs` lists them.", "run")]
Owner = Annotated[
    str | None,
    Option(metavar="SESSION", parser=utf8, help="For DeepSeek Harness: the session that owns it."),
]
Prompt = Annotated[str, Argument(metavar="PROMPT", help="The task, or - to read standard input.")]
NewId = Annotated[str | None, Option("--id", metavar="ID", help="An id of your choice.")]
Intent = Annotated[str | None, Option(help="A short label for lists.")]
NoProbe = Annotated[bool, Option("--no-probe", help="Refuse rather than probe a route first.")]
Background = Annotated[bool, Option("--background", "-b", help="Print the id and return at once.")]
Backend = Annotated[
    str | None, id_option("backend", "Use this backend, or kind of backend.", "Routing")
]
Model = Annotated[str | None, _routing("Use this model.", metavar="NAME")]
Effort = Annotated[str | None, _routing("Use this reasoning effort.", metavar="LEVEL")]
AtLimit = Annotated[
    OnLimit | None, _routing("At a used-up quota: stop and ask, wait for the reset, or hand over.")
]
BudgetUsd = Annotated[
    float | None, Option(min=0.000001, callback=reject_nan, help="Stop at this many dollars.")
]
BudgetTokens = Annotated[int | None, Option(min=1, help="Stop at this many tokens.")]


@dataclass(frozen=True)
class RouteOptions:
    route: Annotated[str | None, id_option("route", "Use this route.", "Routing")] = None
    backend: Backend = None
    model: Model = None
    effort: Effort = None

    def pin(self) -> RouteOverride:
        return RouteOverride(
            route=self.route, backend=self.backend, model=self.model, effort=self.effort
        )


@dataclass(frozen=True)
class ReviewerOptions:
    route: Annotated[
        list[str] | None,
        id_option("route", "Use this route. Several review at once, as a panel.", "Routing"),
    ] = None
    backend: Backend = None
    model: Model = None
    effort: Effort = None

    def fields(self) -> dict[str, Any]:
        routes = tuple(dict.fromkeys(self.route or ()))
        alone = routes[0] if len(routes) == 1 else None
        pin = RouteOptions(alone, self.backend, self.model, self.effort).pin()
        return {"pin": pin, "panel": () if alone else routes}


@dataclass(frozen=True)
class TaskOptions:
    """The options that affect the choice of a route."""

    route: Annotated[
        list[str] | None, id_option("route", "Use this route. Several make a race.", "Routing")
    ] = None
    backend: Backend = None
    model: Model = None
    effort: Effort = None
    role: Annotated[
        str | None, id_option("role", "The kind of work; `routedeck roles` lists them.", "Routing")
    ] = None
    risk: Annotated[Risk, _routing("What a mistake would cost.")] = "low"
    complexity: Annotated[Complexity, _routing("How hard it is.")] = "routine"
    escalate: Annotated[
        bool, _routing("Use the long-horizon pool, which is for the hardest work.", "--escalate")
    ] = False
    pool: Annotated[Pool | None, _routing("Use this pool.")] = None
    data_class: Annotated[
        DataClass,
        _routing("How sensitive the work is. Confidential and restricted need an attested route."),
    ] = "public"
    permission: Annotated[
        Permission | None, _child("What it may do; readonly unless its role allows more.")
    ] = None
    cwd: Annotated[str, _child("Where it works, if not here.", metavar="FOLDER")] = "."
    persona: Annotated[str | None, _child("Instructions for every turn.")] = None
    image: Annotated[list[str] | None, _child("Show it this image.", metavar="FILE")] = None
    schema: Annotated[str | None, _child("A JSON Schema for the answer.", metavar="FILE")] = None
    max_tokens: Annotated[int | None, _child("The most output tokens in one reply.", min=1)] = None
    deadline: Annotated[
        float | None,
        _child(
            "The longest that a turn may take.", min=0.1, callback=reject_nan, metavar="SECONDS"
        ),
    ] = None
    avoid_provider: Annotated[
        str | None, _routing("Prefer routes of any other provider.", metavar="NAME")
    ] = None
    spread: Annotated[
        bool, _routing("Share runs among the pool's routes, not all to the first.", "--spread")
    ] = False
    failover: Annotated[
        bool, _routing("If its route cannot start, try the pool's next.", "--failover")
    ] = False
    on_limit: AtLimit = None
    max_rounds: Annotated[
        int,
        _child(
            "How many replies a read-only run may use when each stops at the token limit.",
            min=1,
            max=8,
        ),
    ] = 3
    budget_usd: BudgetUsd = None
    budget_tokens: BudgetTokens = None

    def pin(self) -> RouteOverride:
        route = self.route[0] if self.route else None
        return RouteOptions(route, self.backend, self.model, self.effort).pin()

    def request(
        self, prompt: str, *, tools: str | None, read_key_files: bool = False, **rest: Any
    ) -> Delegate:
        names = None if tools is None else frozenset(tools.replace(",", " ").split())
        return Delegate(
            prompt=prompt,
            role=self.role,
            permission_from_role=self.permission is None,
            persona=self.persona,
            images=tuple(map(absolute, self.image or ())),
            schema=None if self.schema is None else _schema_in(self.schema),
            pin=self.pin(),
            avoid_provider=self.avoid_provider,
            spread=self.spread,
            failover=self.failover,
            on_limit=self.on_limit,
            max_rounds=self.max_rounds,
            budget=Budget(usd=self.budget_usd, tokens=self.budget_tokens),
            scope=Scope(
                cwd=absolute(self.cwd) if names == frozenset() else folder_for_tools(self.cwd),
                permission=self.permission or "readonly",
                tools=names,
                read_key_files=read_key_files,
                max_tokens=self.max_tokens,
                deadline_seconds=self.deadline,
            ),
            task=Task(
                risk=self.risk,
                complexity=self.complexity,
                escalate=self.escalate,
                pool=self.pool,
                data_class=self.data_class,
            ),
            **rest,
        )


@dataclass(frozen=True)
class RaceOptions:
    race: Annotated[
        int | None, _routing("Give the task to this many routes, and rank them.", metavar="N")
    ] = None
    first: Annotated[
        bool, _routing("In a race, stop the others once one has passed.", "--first")
    ] = False

    def added_to(self, request: Delegate, routes: list[str] | None) -> Delegate:
        """Makes it a race if several routes, or a number, were given."""
        named = tuple(routes or ())
        if self.race is None and len(named) < 2:
            if self.first:
                hint = "Repeat --route, or add --race N."
                raise BadInput("INVALID_INPUT", "--first is for a race.", hint)
            return request
        return as_race(request, named, self.race, first=self.first)


@dataclass(frozen=True)
class GoalOptions:
    objective: Annotated[str | None, Option(help="What the work must achieve.")] = None
    accept: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A criterion for the reviewer.")
    ] = None

    def fields(self) -> dict[str, Any]:
        return {"objective": self.objective, "acceptance": tuple(self.accept or ())}


@dataclass(frozen=True)
class CheckOptions:
    check: Annotated[
        list[str] | None, _review("A command that must pass on the work.", metavar="COMMAND")
    ] = None
    no_check: Annotated[
        bool, _review("Leave out the checks of the project and of the run.", "--no-check")
    ] = False

    def fields(self) -> dict[str, Any]:
        return {"checks": tuple(self.check or ()), "drop_checks": self.no_check}


@dataclass(frozen=True)
class WriterOptions(CheckOptions):
    """The options that a project's settings give defaults for."""

    review: Annotated[
        bool | None,
        Option(
            "--review/--no-review", help="Have another model review it, and the author revise it."
        ),
    ] = None
    worktree: Annotated[
        bool | None,
        Option(
            "--worktree/--no-worktree", help="Work in a copy of your files, to land or apply later."
        ),
    ] = None

    def run_fields(self, review: "ReviewOptions") -> dict[str, Any]:
        terms = ReviewTerms(**review.fields())
        return {
            "worktree": self.worktree,
            "checks": tuple(self.check or ()) if self.check or self.no_check else None,
            "review": terms if self.review else None,
            "no_review": self.review is False,
            "project_review": None if review == ReviewOptions() else terms,
        }


@dataclass(frozen=True)
class ReviewOptions:
    cycles: Annotated[
        int | None,
        _review(
            f"How many times it may be reviewed; {DEFAULT_CYCLES} if not given. "
            "With 1, nothing is revised."
        ),
    ] = None
    require_independent: Annotated[
        bool, _review("Refuse a reviewer of the author's provider.", "--require-independent")
    ] = False
    compact: Annotated[
        bool,
        _review(
            "Have a route of the economy pool shorten long revisions for the reviewer.", "--compact"
        ),
    ] = False

    def fields(self) -> dict[str, Any]:
        return {
            "cycles": DEFAULT_CYCLES if self.cycles is None else self.cycles,
            "require_independent": self.require_independent,
            "compact": self.compact,
        }


@dataclass(frozen=True)
class StartOptions:
    background: Background = False
    no_probe: NoProbe = False


Tools = Annotated[str | None, _child("Give it only these tools.", metavar="A,B")]
ReadKeyFiles = Annotated[bool, _child("Let it read .env and the like.", "--read-key-files")]


def prompt_text(argument: str) -> str:
    if argument != "-":
        # Reading it unasked would hang a script, or swallow the input of its loop.
        if sys.stderr.isatty() and Path("/dev/stdin").is_fifo():
            output.remark("Standard input is ignored. To read it, give - as the prompt.", "warn")
        return argument
    if sys.stdin.isatty():
        output.remark("Type the text, and end it with Ctrl-D.")
    with (
        suppress(UnicodeDecodeError),
        open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream,
    ):
        # UTF-16 would otherwise pass, with a NUL beside each letter.
        if "\0" not in (text := stream.read(MAX_PROMPT + 1)):
            return text
    hint = "It holds a NUL or another encoding. Convert it, as with `iconv -f UTF-16 -t UTF-8`."
    raise BadInput("INVALID_PROMPT", "Standard input is not UTF-8 text.", hint)


def _schema_in(file: str) -> dict[str, Any]:
    return read_document(Path(file), "INVALID_SCHEMA", ".json", MAX_SETTINGS)
