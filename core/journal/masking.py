"""Masks text on its way into the journal, and keeps the originals in memory.

Records always hold the masked text. Whatever goes to a model or a shell comes from `restore`.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import HintLike
from routedeck.core.journal.kinds import R
from routedeck.core.model.records.base import Record
from routedeck.core.text.free_text import free_fields, map_text, texts_in
from routedeck.core.text.masks import has_mask
from routedeck.core.text.redaction import SECRET_CHARACTERS, redact, secrets_in

KEPT_MS = 24 * HOUR_MS
MAX_KEPT = 64_000_000
"""Characters of originals, beside those of work that is under way."""
_NEVER_RESTORED = frozenset(
    {"diff", "excerpt", "intent", "message", "hint", "why", "detail", "tool", "covers", "settings"}
    | {"fix", "patterns"}
)
_NAMES = {"pending": "prompt", "output": "answer", "acceptance": "criteria", "spec": "plan"}
_NAMES |= {"to_reviewer": "instructions", "to_reviser": "instructions"}
_Subject = tuple[type[Record], str]


class _Original(NamedTuple):
    value: Any
    masked: Any
    kept_at: int
    size: int


class Masker:
    def __init__(self, on_rollback: Callable[[Callable[[], object]], None]) -> None:
        self.secrets: tuple[str, ...] = ()
        """The values of secret variables in the environments of all callers so far."""
        self._originals: dict[_Subject, dict[str, _Original]] = {}
        self._on_rollback = on_rollback

    def learn(self, env: Mapping[str, str], *, trusted: bool) -> None:
        """Adds a caller's secrets. An agent's must look like tokens, or it could hide text."""
        # Each session has a token of its own, and they would pile up.
        own = {name: value for name, value in env.items() if name != "ROUTEDECK_RUN_TOKEN"}
        found = (value for value in secrets_in(own) if trusted or _is_token(value))
        self.secrets = tuple(sorted({*self.secrets, *found}, key=len, reverse=True))

    def mask(self, text: str) -> str:
        """Masks text that is not a `Free` field, or that must be masked before it is cut."""
        return redact(text, self.secrets)

    def mask_problem(self, problem: Problem) -> Problem:
        """Masks it in place, for a client."""
        texts = (problem.message, problem.hint, problem.fix, dict(problem.details))
        problem.message, problem.hint, problem.fix, problem.details = map_text(texts, self.mask)
        return problem

    def mask_fields(self, record: Record, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The new values of a record's fields as they are stored. Keeps the originals."""
        stored, literal = dict(changes), set(changes.get("literal_masks", record.literal_masks))
        for name in changes.keys() & free_fields(type(record)):
            stored[name] = map_text(changes[name], self.mask)
            self.keep_original(record, name, changes[name], stored[name])
            literal.discard(name)
            if stored[name] == changes[name] and has_mask(stored[name]):
                literal.add(name)
        return stored | {"literal_masks": tuple(sorted(literal))}

    def keep_original(self, record: Record, name: str, value: Any, masked: Any) -> None:
        """Remembers the original of a field, or of other text that belongs to the record."""
        subject = (type(record), record.id)
        before = self._originals.get(subject, {})
        needed = value != masked and name not in _NEVER_RESTORED
        if needed or name in before:
            kept = {key: original for key, original in before.items() if key != name}
            if needed:
                kept[name] = _Original(value, masked, now(), sum(map(len, texts_in(value))))
            self._originals[subject] = kept
            self._on_rollback(lambda: self._originals.update({subject: before}))

    def kept(self, record: Record, name: str) -> Any:
        """Returns what `keep_original` was given, or None."""
        original = self._originals.get((type(record), record.id), {}).get(name)
        return original and original.value

    def restore(self, record: R, *names: str, hint: HintLike) -> R:
        """The record with these fields as they were given. `hint` is for when one is gone."""
        for name in names:
            if self.is_gone(record, name):
                raise original_gone(record, name, hint)
        masked = filter(record.is_masked, names)
        return replace(record, **{name: self.kept(record, name) for name in masked})

    def is_gone(self, record: Record, name: str) -> bool:
        """Whether only the masked form of a field is left."""
        original = self._originals.get((type(record), record.id), {}).get(name)
        return record.is_masked(name) and not (
            original and original.masked == getattr(record, name)
        )

    def recover(self, record: Record, name: str, sources: Iterable[str], *, hint: HintLike) -> None:
        """Takes the lost originals of a field's texts from sources that mask to the same."""
        masked = getattr(record, name)
        self.keep_original(record, name, self._matched(masked, sources, record, name, hint), masked)

    def restore_parts(self, edited: Any, record: Record, name: str, *, hint: HintLike) -> Any:
        """An edited copy of a masked field, with the original of each text that is unchanged."""
        if not record.is_masked(name):
            return edited
        return self._matched(edited, texts_in(self.kept(record, name)), record, name, hint)

    def _matched(
        self, value: Any, sources: Iterable[str], record: Record, name: str, hint: HintLike
    ) -> Any:
        originals: dict[str, set[str]] = {}
        for text in sources:
            originals.setdefault(self.mask(text), set()).add(text)

        def original_of(text: str) -> str:
            if not has_mask(text):
                return text
            if len(originals.get(text, ())) != 1:
                raise original_gone(record, name, hint)
            return next(iter(originals[text]))

        return map_text(value, original_of)

    def holders(self) -> Iterator[_Subject]:
        """The records of which an original is kept."""
        return (subject for subject, kept in self._originals.items() if kept)

    def drop(self, kind: type[Record], record_id: str) -> None:
        self._originals.pop((kind, record_id), None)

    def trim(self, spare: Container[str]) -> None:
        """Drops what has expired, and then the oldest until the rest fits. `spare` has ids."""
        aged = [
            (max(original.kept_at for original in kept.values()) if kept else 0, subject)
            for subject, kept in self._originals.items()
            if subject[1] not in spare
        ]
        room, oldest = MAX_KEPT, now() - KEPT_MS
        for kept_at, subject in sorted(aged, key=lambda entry: entry[0], reverse=True):
            room -= sum(original.size for original in self._originals[subject].values())
            if room < 0 or kept_at < oldest:
                del self._originals[subject]


def _is_token(value: str) -> bool:
    return not value.strip(SECRET_CHARACTERS)


def original_gone(record: Record, name: str, hint: HintLike) -> Refusal:
    what = _NAMES.get(name, name.replace("_", " "))
    message = (
        f"A secret was masked in the {what} of {record.id}, and the original is gone: "
        "it was kept only in the engine's memory."
    )
    return Refusal("ORIGINAL_GONE", message, hint)
