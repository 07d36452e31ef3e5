"""Every action of the console, its default keys, and the user's remapping."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from textual.keys import Keys, format_key, key_to_character

from routedeck.core.config.validation import ValidationIssue, choose


class Action(NamedTuple):
    name: str
    keys: str
    """The default keys, separated by spaces. The first is shown."""
    does: str
    needs: str = ""
    """The message shown when the action is unavailable."""

    @property
    def label(self) -> str:
        return _LABELS.get(self.name, self.name.replace("_", " "))


_LABELS = {"inbox": "needs you", "send": "reply", "handover": "hand over", "setup": "set-up"}
NO_ROUTE = "There is no route to a model yet."
_WORKTREE = "Select a finished run with a worktree first."
_FINDINGS = "Select a finished review with open findings, or its run, first."
_TRANSCRIPT = "Select a run first."
MOVES = (
    Action("up", "up k", "Move up"),
    Action("down", "down j", "Move down"),
    Action("page_up", "pageup ctrl+u", "A page up"),
    Action("page_down", "pagedown ctrl+d", "A page down"),
    Action("top", "home g", "To the start"),
    Action("bottom", "end G", "To the end"),
)
PANES = (
    Action("routes", "1", "Go to the routes"),
    Action("children", "2", "Go to the children"),
    Action("reviews", "3", "Go to the reviews"),
    Action("workflows", "4", "Go to the workflows"),
    Action("detail", "5", "Go to the detail"),
    Action("next_pane", "tab right", "Go to the next pane"),
    Action("previous_pane", "shift+tab left", "Go to the pane before"),
)
ABOUT_A_ROW = (
    Action("mend", "f5 ctrl+r", "Do what the hint says", "This row suggests no fix."),
    Action("land", "L", "Land it as a commit", "Select a run that changed files first."),
    Action("apply", "A", "Apply its worktree", _WORKTREE),
    Action("discard", "D", "Discard its worktree", _WORKTREE),
    Action("undo", "U", "Take its changes back", "Select a run that changed your files first."),
    Action("review", "r", "Have it reviewed", "Select a finished run first."),
    Action("fix", "I", "Have its findings fixed", _FINDINGS),
    Action("dismiss", "X", "Dismiss a finding", _FINDINGS),
    Action(
        "send",
        "s",
        "Send it a follow-up",
        "Select a run that has started first. A reviewer takes no follow-up.",
    ),
    Action("resume", "u", "Start or continue it", "Select a waiting run first."),
    Action("handover", "h", "Hand it to another route", "Select a run that is not working first."),
    Action("launch", "l", "Run the plan", "Select an open plan that is not running first."),
    Action("edit", "e", "Adapt the plan in an editor", "Select an open plan first."),
    Action("complete", "C", "Close it, with an outcome", "Select an open plan first."),
    Action("cancel", "x", "Stop it", "Select an unfinished run, review or plan first."),
    Action("probe", "p", "Probe the route", "Select one of the routes first."),
    Action("attest", "a", "Vouch for a route", NO_ROUTE),
    Action("revoke", "R", "Withdraw its attestations", "Select an attested route first."),
    Action("fork", "f", "Fork it into a new run", "Select a run that has had a turn first."),
    Action(
        "attach",
        "t",
        "Attach the agent's own UI",
        "Select a finished run of an agent with an interface of its own first.",
    ),
    Action("export", "E", "Write it to a file", "Select a run or a review first."),
    Action("forget", "F", "Forget it: delete its text", "Select finished work first."),
)
OPERATING = (
    Action("delegate", "d", "Give a task to an agent", NO_ROUTE),
    Action("probe_all", "P", "Probe every route", NO_ROUTE),
    Action("review_changes", "W", "Have your changes reviewed", NO_ROUTE),
    Action("new_plan", "N", "Record a plan"),
    Action("batch", "B", "Run the tasks of a file", NO_ROUTE),
    Action("trial", "M", "Try routes on past commits", NO_ROUTE),
    Action("stop_engine", "Q", "Interrupt all work", "The engine is not running."),
)
SETTING_UP = (
    Action("setup", "H f8", "Doctor, backends, roles…"),
    Action("configure", "f9 , ，", "Edit or create config.toml"),
    Action("trust", "Y", "Trust .routedeck.toml"),
    Action("hook", "O", "Review before each push"),
    Action("clean", "K", "Free disk space"),
    Action("preferences", ";", "Edit your keys and themes"),
)
READING = (
    Action("open", "enter", "Show the row in full", "Nothing is selected."),
    Action("diff", "i", "Read its diff", "Select work that changed files first."),
    Action("race", "b", "Its race, side by side", "Select an attempt of a race first."),
    Action("go_to", "o >", "Go to its route, review…", "Nothing is selected."),
    Action("versions", "v", "Compare two versions", "Select a plan with several versions first."),
    Action("fold", "+ -", "Unfold or fold tool calls", _TRANSCRIPT),
    Action("follow", "space", "Pause or follow the stream", "Select a working run first."),
    Action("copy", "c y", "Copy its answer, diff, id…", "Nothing is selected."),
    Action("markdown", "m", "Markdown, or its source", _TRANSCRIPT),
)
FINDING = (
    Action("filter", "/ ／ 、", "Filter, or find in detail"),
    Action("search", "ctrl+f f3", "Search prompts and answers", "This monitor hides them."),
    Action("narrow", "= f4", "Filter by state, project…"),
    Action("back", "escape backspace <", "Go back, or clear a filter"),
)
GENERAL = (
    Action("inbox", "n ! f6", "List what needs you", "Nothing waits for you."),
    Action("zoom", "z f7", "Make a pane full-screen"),
    Action("timeline", "w", "A timeline of the runs"),
    Action("usage", "$", "Tokens and cost over time"),
    Action("scores", "S", "Scores in this repository"),
    Action("hosts", "@", "The state of each host"),
    Action("verify", "V", "Verify the journal"),
    Action("theme", "T", "Choose the colours"),
    Action("menu", "ctrl+p f10 : ：", "Pick an action from a list"),
    Action("help", "? f1 ？", "List the keys and marks"),
    Action("quit", "q ctrl+c ctrl+q", "Quit; runs continue"),
)
RECAP = Action("recap", "Z", "Since you last looked", "Nothing happened since you last looked.")
# These apply only in dialogs, so the panes may use the same keys.
ANSWERS = (
    Action("yes", "y f2", "Allow, keep or confirm"),
    Action("yes_to_all", "a f3", "Allow for the whole run"),
    Action("always", "A f6", "Allow a command from now on"),
    Action("no", "d delete", "Deny or dismiss"),
    Action("force", "F f4", "Apply work that is not ready"),
    Action("take_back", "U f3", "Undo an interrupted run"),
)
# These apply only in the diff screen, where they come before the panes' keys.
READING_A_DIFF = (
    Action("next_finding", "]", "To the next finding or comment"),
    Action("previous_finding", "[", "To the one before"),
    Action("next_change", "}", "To the next change"),
    Action("previous_change", "{", "To the one before"),
    Action("next_file", "J .", "To the next file"),
    Action("previous_file", "K ,", "To the one before"),
    Action("last_cycle", "v", "Only the last cycle, or all"),
    Action("side_by_side", "|", "Side by side, or one column"),
)
ACTING_IN_A_DIFF = (
    Action("comment", "c", "Comment on the line"),
    Action("fix_findings", "f", "Have the findings fixed"),
    Action("drop", "x delete", "Dismiss a finding or comment"),
    Action("editor", "e", "Open the line in an editor"),
)
GROUPS: dict[str, Sequence[Action]] = {
    "The selected row": ABOUT_A_ROW,
    "Work": (*OPERATING, RECAP),
    "Set up": SETTING_UP,
    "Read": READING,
    "Find": FINDING,
    "General": GENERAL,
    "Panes": PANES,
    "Move": MOVES,
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}
_ANSWERS = {action.name: action for action in ANSWERS}
_IN_A_DIFF = {action.name: action for action in (*READING_A_DIFF, *ACTING_IN_A_DIFF)}
_OF_DIALOGS = {"enter", "escape", "tab", "shift+tab", "up", "down", "left", "right"}
_OF_DIALOGS |= {"pageup", "pagedown", "q"}
_NEVER_TOGETHER = {"yes_to_all", "take_back"}
_NAMED = {key.value for key in Keys} | {"space"}
_MODIFIERS = {"ctrl": "^", "alt": "alt+", "shift": "⇧", "super": "super+"}
Remapped = Mapping[str, str | tuple[str, ...]]
WITHOUT_LETTERS: Remapped = {action.name: action.keys.split()[1] for action in ANSWERS}
"""Used if console.toml is unreadable, since it may have swapped the answers' letters."""


class Keymap:
    def __init__(self, remapped: Remapped) -> None:
        self.keys = _assigned(ACTIONS, remapped) | _assigned(_ANSWERS, remapped)
        self._actions = {key: name for name in ACTIONS for key in self.keys[name]}
        moves = {move.name: self.keys[move.name] for move in MOVES}
        in_a_diff = _assigned(
            _IN_A_DIFF | {move.name: move for move in MOVES}, {**remapped, **moves}
        )
        self._in_a_diff = {key: name for name, keys in in_a_diff.items() for key in keys}
        self.keys |= in_a_diff

    def action_of(self, key: str, character: str | None) -> str | None:
        return self._actions.get(key) or self._actions.get(as_written(key, character))

    def action_in_diff(self, key: str, character: str | None) -> str | None:
        own = self._in_a_diff.get(key) or self._in_a_diff.get(as_written(key, character))
        return own or self.action_of(key, character)

    def shown_in_diff(self, name: str) -> str:
        """Return an action's first key that the diff screen does not use for another."""
        free = (key for key in self.keys[name] if self._in_a_diff.get(key, name) == name)
        return next(map(spelled, free), "")

    def shown(self, name: str) -> str:
        return next(map(spelled, self.keys[name]), "")


def spelled(key: str) -> str:
    if len(key) == 1:
        return key
    *modifiers, last = key.split("+")
    last = last.upper() if last[1:].isdigit() else format_key(last)
    return "".join([*(_MODIFIERS.get(modifier, "") for modifier in modifiers), last])


def as_written(key: str, character: str | None) -> str:
    """Return a key as users write it: the character, where Textual uses a name."""
    typed = character if character and character.isprintable() and "+" not in key else None
    return typed or key_to_character(key) or ""


def remapping_issues(remapped: Remapped) -> Iterator[ValidationIssue]:
    owners: dict[tuple[bool, bool, str], str] = {}
    for name, keys in remapped.items():
        issue, answers = partial(ValidationIssue, ("keys", name)), name in _ANSWERS
        if not (answers or name in ACTIONS or name in _IN_A_DIFF):
            yield issue("is not an action", choose(name, ACTIONS | _ANSWERS | _IN_A_DIFF))
        for key in _normalised(keys):
            owner = owners.setdefault((answers, name in _IN_A_DIFF, key), name)
            if not _is_key(key):
                yield issue("has an unknown key", 'Write it as "x", "ctrl+x" or "f2".')
            elif answers and key in _OF_DIALOGS:
                yield issue(f"has {key}, which dialogs need", "Give it another key.")
            elif owner != name and {owner, name} != _NEVER_TOGETHER:
                yield issue(f"has the key of {owner}", "Give each its own.")
    assigned = _assigned(ACTIONS, remapped)
    for name in remapped.keys() & _IN_A_DIFF:
        for move in MOVES:
            if set(assigned[move.name]).intersection(_normalised(remapped[name])):
                yield ValidationIssue(
                    ("keys", name), f"has the key of {move.name}", "Give each its own."
                )
    for name, keys in _assigned(_ANSWERS, remapped).items():
        if not keys:
            yield ValidationIssue(
                ("keys", name), "is left without a key", "Give it one of its own."
            )


def _assigned(actions: Mapping[str, Action], remapped: Remapped) -> dict[str, tuple[str, ...]]:
    """Return each action's keys. A remapped key is taken from its default action."""
    own = {name: _normalised(keys) for name, keys in remapped.items() if name in actions}
    taken = {key for keys in own.values() for key in keys}
    return {
        name: own.get(name, tuple(key for key in action.keys.split() if key not in taken))
        for name, action in actions.items()
    }


def _normalised(keys: str | tuple[str, ...]) -> tuple[str, ...]:
    # The case of a letter matters, and that of a name does not.
    listed = (keys,) if isinstance(keys, str) else keys
    return tuple(key if len(key) == 1 else key.lower() for key in listed)


def _is_key(key: str) -> bool:
    *modifiers, last = key.split("+")
    # Shift and a letter arrive as the capital letter.
    modified = set(modifiers) <= set(_MODIFIERS) and (modifiers != ["shift"] or len(last) > 1)
    return len(key) == 1 or (modified and (last in _NAMED or (len(last) == 1 and last.isalnum())))
