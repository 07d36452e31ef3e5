"""What the console's dialogs show before a request is sent, read on the host that would get it."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from routedeck.core.base.files import check_folder
from routedeck.core.config.project_file import project_file_path, read_project_file
from routedeck.core.config.suggested_check import suggest_check
from routedeck.core.journal.project_settings import Project, is_trusted, settings_text, users_folder
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.requests import Delegate, ReviewChanges, ReviewTerms
from routedeck.core.model.tasks import Task
from routedeck.core.roles.library import RoleLibrary, with_role
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.text.masks import has_mask
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext

Explanation = dict[str, Any]
"""See `RouteQuery.explanation`."""


class RoleSummary(Struct, frozen=True):
    description: str
    permission: Permission | None


class Routing(Struct, frozen=True):
    permission: Permission
    writes: bool
    """Both with the role applied."""
    choice: Explanation
    reviewer: Explanation | None
    """For the author that is likely, if a review was asked for."""


class ReviewSubject(Struct, frozen=True):
    route: str
    provider: str | None
    cwd: str
    writes: bool
    checks: tuple[str, ...] | None
    takes_project_checks: bool


class Handover(Struct, frozen=True):
    id: str
    """Of the thread's latest run."""
    route: str
    has_pending_text: bool
    suggested: str | None


class ProjectFileText(Struct, frozen=True):
    path: str
    text: str | None = None
    """None if there is no file."""
    digest: str = ""
    trusted: bool = False


class ProjectDefaults:
    """A folder's settings, with the methods of `Project`."""

    def __init__(self, context: OperatorContext, folder: str) -> None:
        self._context, self._folder = context, folder

    def commands(self, key: Literal["check", "setup"]) -> tuple[str, ...]:
        return project_commands(self._context, self._folder, key)

    def wants(self, key: Literal["worktree", "review"]) -> bool:
        return project_wants(self._context, self._folder, key)


def _project(context: OperatorContext, folder: str) -> Project:
    return Project(context.catalog().config, context.home, context.journal, folder)


@on_its_host("previews")
def project_commands(
    context: OperatorContext, folder: str, key: Literal["check", "setup"]
) -> tuple[str, ...]:
    return _project(context, folder).commands(key)


@on_its_host("previews")
def project_wants(
    context: OperatorContext, folder: str, key: Literal["worktree", "review"]
) -> bool:
    return _project(context, folder).wants(key)


@on_its_host("previews")
def require_folder(context: OperatorContext, folder: str) -> None:
    check_folder(folder)


@on_its_host("previews")
def suggested_check(context: OperatorContext, folder: str) -> str | None:
    return suggest_check(Path(folder), context.env)


@on_its_host("previews")
def check_config(context: OperatorContext) -> None:
    """Raise the error of config.toml, or the lack of any route."""
    if not (catalog := context.catalog()).routes:
        raise catalog.no_routes


@on_its_host("previews", placeholder=[])
def configured_routes(context: OperatorContext) -> list[Route]:
    return list(context.catalog().routes.values())


@on_its_host("previews", placeholder=[])
def role_names(context: OperatorContext) -> list[str]:
    return RoleLibrary(context.home).names


@on_its_host("previews")
def role_summary(context: OperatorContext, name: str) -> RoleSummary:
    role = RoleLibrary(context.home).get(name)
    return RoleSummary(role.description, role.permission)


@on_its_host("previews")
def delegate_routing(context: OperatorContext, request: Delegate) -> Routing:
    asked, _ = with_role(request, context.home)
    work, journal = RouteQuery.of_request(context.catalog(), asked), context.journal
    selection, reviewer = work.selection(journal), None
    if request.review and (likely := [*selection.worth_probing(), *selection.usable]):
        author, task = likely[0].route, work.requirements.task
        choice = RouteQuery.of_review(
            work.catalog,
            task,
            work.scope,
            RouteOverride(),
            [author.provider],
            author=(author, None),
        )
        reviewer = choice.explanation(journal)
    return Routing(asked.scope.permission, asked.scope.writes, work.explanation(journal), reviewer)


def _latest_run(context: OperatorContext, name: str) -> Run:
    journal = context.journal
    return journal.require(Run, journal.latest_of_thread(journal.require(Run, name)))


@on_its_host("previews")
def review_subject(context: OperatorContext, name: str) -> ReviewSubject:
    run = _latest_run(context, name)
    of_project = run.check_commands is None and (run.scope.writes or run.kind == "changes")
    route, scope = run.route, run.scope
    return ReviewSubject(
        route.id, route.provider, scope.cwd, scope.writes, run.check_commands, of_project
    )


@on_its_host("previews")
def reviewer_routing(
    context: OperatorContext, name: str, pin: RouteOverride, *, independent: bool
) -> Explanation:
    catalog, journal, run = context.catalog(), context.journal, _latest_run(context, name)
    choice = RouteQuery.of_reviewer(catalog, journal, run, pin, require_independent=independent)
    return choice.explanation(journal)


@on_its_host("previews")
def changes_routing(
    context: OperatorContext, task: Task, folder: str, pin: RouteOverride, author: str | None
) -> Explanation:
    choice = RouteQuery.of_review(context.catalog(), task, Scope(cwd=folder), pin, [author])
    return choice.explanation(context.journal)


@on_its_host("previews")
def repeated_review(context: OperatorContext, name: str) -> ReviewChanges | None:
    """Return the request that repeats a review of the user's own changes."""
    review = context.journal.get(Review, name)
    subject = context.journal.get(Run, review.subject, skip=("diff",)) if review else None
    if not (review and subject and subject.own_changes):
        return None
    return ReviewChanges(
        cwd=subject.scope.cwd,
        revisions=subject.own_changes.growing_range,
        staged=subject.own_changes.staged,
        author=subject.route.provider,
        data_class=subject.task.data_class,
        terms=ReviewTerms(
            pin=review.pin,
            panel=review.panel,
            objective=review.objective,
            acceptance=review.acceptance,
            require_independent=review.require_independent,
            # The record may hold a check masked, and that must not run.
            checks=tuple(check for check in review.checks if not has_mask(check)),
        ),
    )


@on_its_host("previews")
def project_file_text(context: OperatorContext, cwd: str) -> ProjectFileText:
    folder = users_folder(context.home, context.journal, Path(cwd))
    path = str(project_file_path(folder))
    if (file := read_project_file(folder)) is None:
        return ProjectFileText(path)
    trusted = is_trusted(context.journal, file)
    return ProjectFileText(path, settings_text(file.settings), file.digest, trusted)


@on_its_host("previews")
def handover_terms(context: OperatorContext, name: str) -> Handover:
    run = _latest_run(context, name)
    pool = RouteQuery.of_handover(context.catalog(), run).selection(context.journal)
    likely = next((state.route.id for state in [*pool.worth_probing(), *pool.usable]), None)
    return Handover(run.id, run.route.id, bool(run.pending), likely)


@on_its_host("previews")
def handover_routing(context: OperatorContext, name: str, route: str) -> Explanation:
    choice = RouteQuery.of_run(context.catalog(), _latest_run(context, name), route)
    return choice.explanation(context.journal)
