"""Pushes a new branch and opens its pull request with `gh`. Nothing else in routedeck pushes."""

import asyncio
import os
import shlex
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.changes.git.command import Git
from routedeck.core.changes.landing.branch import Target
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.model.findings import Finding
from routedeck.core.rules.commit_message import all_credits, credit, publishable
from routedeck.core.text.terminal_safe import terminal_safe

_MAX_BODY = 60_000
"""GitHub refuses more than 65,536 characters."""
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}


def remote_for(git: Git, target: Target, env: Mapping[str, str]) -> str:
    """The remote that git would push the base to. Refuses if a pull request cannot be opened."""
    if not shutil.which("gh", path=env.get("PATH", os.defpath)):
        hint = Hint.of("Install GitHub's CLI, or give only ", option("branch", None), ".")
        raise Refusal("NO_GH", "gh is not on PATH.", hint)
    if target.base is None:
        hint = Hint.of("Name it with ", option("onto", None), ".")
        raise Refusal("DETACHED_HEAD", "A pull request needs a branch to merge into.", hint)
    remotes = git.line("remote").split()
    keys = (
        f"branch.{target.base}.pushRemote",
        "remote.pushDefault",
        f"branch.{target.base}.remote",
    )
    named = [*(git.line("config", key, ok=(0, 1)) for key in keys), "origin"]
    if remote := next((n for n in named if n in remotes), remotes[0] if len(remotes) == 1 else ""):
        return remote
    advice = "Add one with `git remote add origin URL`, or set remote.pushDefault."
    raise Refusal("NO_REMOTE", "There is no remote to push to.", advice)


def describe(entries: Sequence[Entry]) -> tuple[str, str]:
    """The title and the text: each commit's message, its checks and its review."""
    sections = []
    for entry in entries:
        subject, _, body = entry.message.strip().partition("\n")
        authors = ", ".join(all_credits(entry.authors))
        lines = [f"## {subject}", body.strip(), f"Written by {authors}."]
        if entry.checks:
            lines.append("Passed on this branch: " + ", ".join(f"`{c}`" for c in entry.checks))
        for reviewer in entry.reviewers:
            lines.append(f"Reviewed by {credit(reviewer)}: **{entry.verdict}**.")
            if verdict := reviewer.verdict:
                findings = map(_finding_line, verdict.findings)
                lines += [_quoted(verdict.summary), _quoted("\n".join(findings))]
        if not entry.reviewers:
            lines.append("Not reviewed.")
        sections.append("\n\n".join(filter(None, lines)))
    title = entries[0].message.strip().partition("\n")[0]
    more = f", and {len(entries) - 1} more" if entries[1:] else ""
    return title + more, "\n\n".join(sections)


async def open_pull_request(
    root: Path, remote: str, target: Target, text: tuple[str, str], env: Mapping[str, str]
) -> str:
    """Returns its address. `text` is its title and body, already masked."""
    title, body = text[0], publishable(text[1])[:_MAX_BODY]
    push = ["git", "push", "--set-upstream", "--no-follow-tags", remote]
    push.append(f"{target.ref}:{target.ref}")
    create = ["gh", "pr", "create", f"--head={target.name}", f"--base={target.base}"]
    env = {**env, **_NO_PROMPTS}
    by_hand = shlex.join([*create, "--fill"])
    await _run(push, "", root, env, "PUSH_FAILED", f"{shlex.join(push)} && {by_hand}")
    said = await _run(
        [*create, f"--title={title}", "--body-file=-"], body, root, env, "PR_FAILED", by_hand
    )
    return said.rpartition("\n")[2]


async def _run(
    command: list[str], feed: str, root: Path, env: Mapping[str, str], reason: str, retry: str
) -> str:
    # Not a child's process: a pre-push hook may ask routedeck for a review, as the operator.
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, cwd=root, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        output, errors = await process.communicate(feed.encode(errors="replace"))
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
    if process.returncode:
        said = terminal_safe((output + errors).decode(errors="replace")).strip()
        message = f"`{' '.join(command[:2])}` failed: {said}"
        raise Problem(reason, message, f"The commits are on the branch. To try again: {retry}")
    return terminal_safe(output.decode(errors="replace")).strip()


def _finding_line(finding: Finding) -> str:
    status = "" if finding.is_open else f" ({finding.status})"
    place = f"{finding.place}: " if finding.place else ""
    return f"- {finding.severity}{status}: {place}{finding.detail}"


def _quoted(text: str) -> str:
    """A model's words as a quotation that mentions nobody and closes no issue."""
    inert = text.strip().replace("@", "@\u200b").replace("#", "#\u200b").replace("<", "&lt;")
    return "\n".join(f"> {line}" for line in inert.split("\n")) if inert else ""
