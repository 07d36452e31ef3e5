"""Gives models a run's past without masks, and tells which originals waiting work still needs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.journal.masking import original_gone
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import Exchange, ToolUse
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.plans import Version, Workflow
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.prompts import AFTER_LIMIT, handover_prompt
from routedeck.core.text.masks import has_mask, with_mask_note

_ALLOW_MASKED = Hint.of(
    "Start a new run, or add ",
    option("allow_masked"),
    " to send, fork, resume or review: the model then gets the masked text, and is told so.",
)


def with_originals(journal: JournalWriter, run: Run, *names: str) -> Run:
    """The run with these fields unmasked. One that is gone stays masked, if that was allowed."""
    gone = [name for name in names if journal.masker.is_gone(run, name)]
    needed = [name for name in names if name not in gone or not _masks_allowed(journal, run)]
    return journal.masker.restore(run, *needed, hint=_ALLOW_MASKED)


def with_instructions(journal: JournalWriter, run: Run) -> Run:
    """The run with the originals of what every session of it is given."""
    run = with_originals(journal, run, "persona", "schema")
    if has_mask((run.persona, run.schema)) and _masks_allowed(journal, run):
        return replace(run, persona=with_mask_note(run.persona or "", run.persona, run.schema))
    return run


def pending_prompts(journal: JournalWriter, run: Run) -> tuple[str, ...]:
    hint = Hint.of("Give the prompt again, after: ", Fix("cancel", run.id))
    return journal.masker.restore(run, "pending", hint=hint).pending


def keep_turn(journal: JournalWriter, run: Run, prompt: str, said: str) -> tuple[str, ...]:
    """Keeps the current turn for a later session or a reviewer. Returns the `literal_masks`."""
    literal = set(run.literal_masks)
    for part, text in ("prompt", prompt), ("answer", said):
        name, masked = _name(part, run.turns), journal.masker.mask(text)
        journal.masker.keep_original(run, name, text, masked)
        if masked == text and has_mask(text):
            literal.add(name)
    return tuple(sorted(literal))


class History:
    """A run's turns up to a given one, after those of the runs that it continues or forks."""

    def __init__(self, journal: JournalWriter, run: Run, upto: int | None = None) -> None:
        self._journal, self._allowed = journal, _masks_allowed(journal, run)
        self._run_id = run.id
        self._turns: list[tuple[Run, int, Exchange]] = []
        for ancestor in _lineage(journal, run):
            self._turns[:0] = _stored_turns(
                journal, ancestor, ancestor.turns if upto is None else upto
            )
            upto = ancestor.forked_at or None

    @property
    def has_answer(self) -> bool:
        return any(stored.answer for _, _, stored in self._turns)

    @property
    def turns(self) -> list[tuple[Run, int]]:
        return [(run, turn) for run, turn, _ in self._turns]

    def exchanges(
        self, tool_uses: Callable[[Run, int], Sequence[ToolUse]] = lambda _run, _turn: ()
    ) -> list[Exchange]:
        """Returns all turns unmasked, also unanswered ones: a follow-up may say to try again."""
        exchanges = []
        for run, turn, stored in self._turns:
            prompt = self._original(run, _name("prompt", turn), stored.prompt)
            answer = self._original(run, _name("answer", turn), stored.answer)
            noted = with_mask_note(prompt, prompt, answer) if self._allowed else prompt
            exchanges.append(Exchange(noted, answer, tool_uses(run, turn)))
        return exchanges

    def requests(self) -> list[str]:
        """All that was asked of the work. The prompt that began a revision was routedeck's own."""
        prompts = (
            self._original(run, _name("prompt", turn), stored.prompt)
            for run, turn, stored in self._turns
            if not (run.continues and set(range(1, turn)) <= set(run.skipped_turns))
        )
        return [prompt for prompt in dict.fromkeys(prompts) if prompt != AFTER_LIMIT]

    def own_prompts(self) -> dict[int, str]:
        """The prompt of each of the run's own turns, in order."""
        prompts = {
            turn: self._original(run, _name("prompt", turn), stored.prompt)
            for run, turn, stored in self._turns
            if run.id == self._run_id
        }
        if self._allowed:
            return {turn: with_mask_note(prompt) for turn, prompt in prompts.items()}
        return prompts

    def account(self, prompt: str) -> str:
        """Returns the prompt after all that was said and done, for a session that takes over."""
        pieces: dict[tuple[str, int], list[tuple[str, str]]] = {}
        for name in dict.fromkeys(run.id for run, _, _ in self._turns):
            for _, piece in self._journal.pieces(name):
                if piece.kind in ("text", "tool", "result", "error"):
                    pieces.setdefault((name, piece.turn), []).append((piece.kind, piece.text))
        entries: list[tuple[str, str]] = []
        for (run, turn, stored), said in zip(self._turns, self.exchanges(), strict=True):
            entries.append(("prompt", said.prompt))
            # The original of an answer is kept whole, so it cannot be put between the calls.
            was_masked = said.answer != stored.answer
            for kind, group in groupby(pieces.get((run.id, turn), ()), key=lambda one: one[0]):
                if kind != "text":
                    entries += group
                elif not was_masked:
                    entries.append((kind, "".join(text for _, text in group)))
            entries += [("text", said.answer)] if was_masked else []
        return with_mask_note(handover_prompt(entries, prompt))

    def _original(self, run: Run, name: str, stored: str) -> str:
        kept: str | None = self._journal.masker.kept(run, name)
        if kept is None and has_mask(stored) and not (self._allowed or name in run.literal_masks):
            raise original_gone(run, name, _ALLOW_MASKED)
        return kept or stored


def _name(part: str, turn: int) -> str:
    return f"{part} in turn {turn}"


def _stored_turns(
    journal: JournalWriter, run: Run, last_turn: int
) -> list[tuple[Run, int, Exchange]]:
    turns: dict[int, dict[str, list[str]]] = {}
    skipped = run.skipped_turns
    for _, piece in journal.pieces(run.id):
        if piece.turn <= last_turn and piece.turn not in skipped:
            turns.setdefault(piece.turn, {}).setdefault(piece.kind, []).append(piece.text)
    return [
        (run, turn, Exchange("\n\n".join(texts["prompt"]), "".join(texts.get("text", ()))))
        for turn, texts in turns.items()
        if "prompt" in texts
    ]


def _lineage(journal: JournalWriter, run: Run | None) -> Iterator[Run]:
    while run:
        yield run
        run = journal.get(Run, run.continues or run.forked_from or "", skip=BULKY_FIELDS)


def _masks_allowed(journal: JournalWriter, run: Run) -> bool:
    return any(ancestor.masks_allowed for ancestor in _lineage(journal, run))


def originals_are_needed(journal: JournalWriter) -> bool:
    """Whether work that waits for the operator needs originals that this engine holds."""
    holders = (journal.get(kind, name, skip=("diff",)) for kind, name in journal.masker.holders())
    return any(_waits(journal, record) for record in holders)


def _waits(journal: JournalWriter, record: Record | None) -> bool:
    match record:
        case Run(state="PLANNED"):
            return True
        case Run(workflow=str(plan)) if record.is_masked("output"):
            return _is_unfinished(journal.get(Workflow, plan))
        case Run():
            family = journal.family_of(record.id)
            return any(_asks(journal, run.review) for run in family if run.review)
        case Review():
            return _asks(journal, record.id)
        case Question(kind="clarification"):
            return _asks(journal, record.about)
        case Workflow():
            return _is_unfinished(record)
        case Version():
            return _is_unfinished(journal.get(Workflow, record.workflow))
    return False


def _asks(journal: JournalWriter, review_id: str) -> bool:
    return bool(journal.open_tagged(Question, review_id))


def _is_unfinished(plan: Workflow | None) -> bool:
    if plan is None or plan.state != "active" or plan.forgotten:
        return False
    return not (plan.execution and plan.execution.stop == "FINISHED")
