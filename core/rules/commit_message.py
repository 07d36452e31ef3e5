"""Words the commit message of a run. The record is masked, so a line with a mask is left out."""

import re
import textwrap

from routedeck.core.model.records.runs import Handover, Run
from routedeck.core.text.masks import has_mask
from routedeck.core.text.terminal_safe import terminal_safe

_WIDTH, _MAX_BODY_LINES = 72, 30
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+")
_POLITE = re.compile(r"(?i)^(#+ +)?((can|could|would) you )?(please,? )?")
_TRAILER = re.compile(r"[\w-]+: \S")


def default_message(first: Run) -> str:
    """The task of a thread's first run: its first sentence as the subject, the rest as the body."""
    task = first.prompt.partition("\n\nYou now work in ")[0]
    lines = publishable(task).strip().split("\n")
    sentence, *more = _SENTENCE_END.split(_POLITE.sub("", lines[0]), maxsplit=1)
    sentence = sentence.rstrip(".:?! ")
    subject = textwrap.shorten(sentence, _WIDTH, placeholder="")
    body = [*more, *lines[1:]] if subject == sentence else lines
    if subject != sentence:
        clause = re.match(r"(.{20,}?)(?:[,;:]| so that | because )", subject)
        subject = publishable(first.intent or "")[:_WIDTH] or (clause[1] if clause else subject)
    subject = " ".join(subject.split()) or f"Add the changes of {first.id}"
    if subject.partition(" ")[0].isalpha() and subject.partition(" ")[0].islower():
        subject = subject.capitalize()[0] + subject[1:]
    wrapped = [part for line in body for part in _wrapped(line)]
    if len(wrapped) > _MAX_BODY_LINES:
        wrapped = [*wrapped[:_MAX_BODY_LINES], "[…]"]
    return f"{subject}\n\n" + "\n".join(wrapped).strip("\n") if any(wrapped) else subject


def with_trailers(message: str, authors: list[Run], reviewers: list[Run], verdict: str) -> str:
    trailers = [f"Authored-by: {name}" for name in all_credits(authors)]
    trailers += dict.fromkeys(f"Reviewed-by: {credit(reviewer)}" for reviewer in reviewers)
    trailers.append(f"Verdict: {verdict}")
    _, gap, last = (message := message.strip()).rpartition("\n\n")
    has_trailers = gap and all(map(_TRAILER.match, last.split("\n")))
    return message + ("\n" if has_trailers else "\n\n") + "\n".join(trailers) + "\n"


def all_credits(authors: list[Run]) -> list[str]:
    """Each model that did part of the work, in order."""
    names = (name for run in authors for name in (*map(credit, run.handovers), credit(run)))
    return list(dict.fromkeys(names))


def credit(run: Run | Handover) -> str:
    """The model that did the work, with its provider and route."""
    model = run.served_model or run.route.model or run.route.id
    about = [name for name in (run.route.provider, run.route.id) if name and name != model]
    return " ".join(terminal_safe(f"{model} ({', '.join(about)})" if about else model).split())


def publishable(text: str) -> str:
    return "\n".join(line for line in terminal_safe(text).split("\n") if not has_mask(line))


def _wrapped(line: str) -> list[str]:
    if len(line) <= _WIDTH or line.startswith((" ", "\t")):
        return [line.rstrip()]
    return textwrap.wrap(line, _WIDTH, break_long_words=False, break_on_hyphens=False)
