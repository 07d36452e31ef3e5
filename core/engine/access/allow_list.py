"""Applies the project's `allow` list, and the operator's answers for a run, to one command."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.home import Home
from routedeck.core.config.allow_patterns import Pattern, Words
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.config.load import read_config
from routedeck.core.journal.project_settings import Project
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.allow.matching import covering, needing_rules
from routedeck.core.rules.allow.suggestions import suggested

LIST_LEFT_OUT = "The `allow` list does not apply here, since an agent started or steered this work."


def list_applies(journal: JournalReader, run: Run) -> bool:
    """False if an agent's orders are in its conversation: a test runner would run their code."""
    if run.directed_by_agent:
        return False
    earlier = journal.get(Run, run.continues or run.forked_from or "", skip=BULKY_FIELDS)
    return earlier is None or list_applies(journal, earlier)


class CommandRules:
    """The rules as they are now, so that an edit of the list reaches runs that are under way."""

    def __init__(
        self, home: Home, journal: JournalReader, run: Run, command: str, for_run: Iterable[str]
    ) -> None:
        self._folder, self._command = Path(run.folder), command
        self._sources = dict.fromkeys(for_run, "for this run")
        self.key_variables: frozenset[str] = frozenset()
        self.warning: str | None = None
        """Why a list that the user wrote does not apply."""
        try:
            config = read_config(home.config)
            backends = (each for each in config.backends.values() if isinstance(each, ApiSettings))
            self.key_variables = frozenset(filter(None, (each.api_key_env for each in backends)))
            applies = list_applies(journal, run)
            for text, file in Project(config, home, journal, run.scope.cwd).allowed():
                if not applies:
                    self.warning = LIST_LEFT_OUT
                    break
                self._sources.setdefault(text, f"in {file}")
        except Problem as problem:
            self.warning = f"An `allow` list was left out. {problem.message}"
        self._patterns = [Pattern.parse(text) for text in self._sources]

    def allowed_by(self) -> str | None:
        """Names the rules that cover the whole command, if there are such."""
        rules = covering(self._parts, self._patterns) if self._patterns else []
        return ", ".join(f"`{rule.text}` {self._sources[rule.text]}" for rule in rules) or None

    def suggestions(self) -> tuple[str, ...]:
        return tuple(pattern.text for pattern in suggested(self._parts, self._patterns))

    def check_cover(self, texts: Sequence[str]) -> None:
        """Refuses patterns that would not have allowed this command, as after a typing error."""
        try:
            given = [Pattern.parse(text) for text in texts]
        except ValueError as error:
            raise BadInput("INVALID_INPUT", f"That is not valid: {error}.") from None
        if not self._parts:
            message = "No pattern can cover this command: its shell syntax always needs approval."
            raise Refusal("NO_PATTERN", message, "Allow it once.")
        if not covering(self._parts, [*self._patterns, *given]):
            message = "That does not cover" if given else "No narrow pattern covers"
            hint = "Give a pattern for each part, or allow it once."
            raise Refusal("NO_PATTERN", f"{message} the whole command.", hint)

    @cached_property
    def _parts(self) -> list[Words]:
        from routedeck.core.rules.allow.syntax import parts_of

        return list(needing_rules(parts_of(self._command) or (), self._folder))
