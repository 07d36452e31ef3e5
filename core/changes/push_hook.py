"""Installs and removes the pre-push hook beside the user's own hooks, and reads git's input to it.

Where hooks are in the repository's own `.git/hooks`, ours takes the place of `pre-push`, which
moves to a folder beside it. Any other hooks folder may be tracked, shared or regenerated, so it
is left alone: git is pointed at a folder of ours, whose scripts call the hooks there.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.home import HOME_VARIABLE
from routedeck.core.changes.diffs.ranges import lookup, pushed_range
from routedeck.core.changes.git.command import Git, required_root
from routedeck.core.changes.git.environment import git_variables

_NAME = "pre-push"
_LEGACY = "pre-push.legacy"
"""pre-commit gives this name to a hook that it finds in its place, and calls it."""
_HEADER = "#!/bin/sh\n# Written by `routedeck hook install`. `routedeck hook remove` undoes it.\n"
_FORWARDED = (
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge post-rewrite pre-auto-gc "
    "sendemail-validate"
)
"""Forwarded even if absent now. Other hooks slow git down or alter it merely by existing."""
_FIND_MOVED = """\
earlier=${0%/*}/../hooks-before-routedeck/pre-push
# If pre-commit was installed again, it has renamed this script and calls it itself.
if [ "${0##*/}" != pre-push ] && [ "$(cat "$earlier" 2>&1)" = "$(cat "${0%/*}/pre-push")" ]; then
  earlier=$earlier.legacy
fi
"""
_FIND_CONFIGURED = """\
common=${0%/*}/..
folder=$(git --git-dir="$common" config --type=path --get-all core.hooksPath | {
  while IFS= read -r path; do
    case $path in */routedeck-hooks) ;; *) last=$path ;; esac
  done
  printf %s "${last:-$common/hooks}"
})
# `routedeck land` commits in a copy, whose hooks are not yours.
case $folder in
  /*) ;;
  *) [ "$(git rev-parse --git-common-dir)" -ef "$common" ] || folder=$root/$folder ;;
esac
earlier=$folder/${0##*/}
"""
_FORWARD = 'if [ -x "$earlier" ]; then exec "$earlier" "$@"; fi\n'
_REVIEW = """\
refs=$(cat; echo .)
if [ -x "$earlier" ]; then printf %s "${{refs%.}}" | "$earlier" "$@" || exit; fi
{home}if [ -x {program} ]; then
  set -- {command}
elif command -v routedeck >/dev/null; then
  set -- routedeck
else
  echo "$0: routedeck is not installed. To push without a review: git push --no-verify" >&2
  exit 1
fi
printf %s "${{refs%.}}" | "$@" hook run {options}
"""


class PushHook:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._home = env.get(HOME_VARIABLE)
        variables = git_variables(env)
        self._git = Git.at_root(required_root(folder, variables), variables).with_users_hooks()
        common = (self._git.folder / self._git.line("rev-parse", "--git-common-dir")).resolve()
        self._default = common / "hooks"
        self._moved = common / "hooks-before-routedeck"
        self._forwarders = common / "routedeck-hooks"
        self._config = common / "config"

    @property
    def script(self) -> Path | None:
        """Our script, if it is in the folder that git takes hooks from."""
        return _ours_in(self._active_folder())

    def install(self, command: Sequence[str], options: Sequence[str]) -> Path:
        """Installs or replaces the hook. `command` starts routedeck, whatever PATH holds."""
        self.remove()
        home = self._home and shlex.quote(str(Path(self._home).expanduser().absolute()))
        review = _REVIEW.format(
            home=f'[ -n "${HOME_VARIABLE}" ] || export {HOME_VARIABLE}={home}\n' if home else "",
            program=shlex.quote(command[0]),
            command=shlex.join(command),
            options=shlex.join(options),
        )
        configured = self._git.run("config", "--get", "core.hooksPath", ok=(0, 1))
        if configured or self._default.is_symlink():
            return self._install_forwarders(review)
        self._default.mkdir(exist_ok=True)
        if os.path.lexists(self._default / _NAME):
            self._move_earlier_hook()
        return _write(self._default / _NAME, _FIND_MOVED + review)

    def remove(self) -> bool:
        """Puts everything back as it was. Returns whether there was anything to remove."""
        ours = None if self._default.is_symlink() else _ours_in(self._default)
        found = bool(ours) or self._forwarders.exists() or self._moved.exists()
        if ours:
            ours.unlink()
            earlier, manager = self._moved / _NAME, self._default / _NAME
            if ours.name == _LEGACY and earlier.is_file() and not _same(earlier, manager):
                earlier.rename(ours)  # What pre-commit would have done without us.
        if self._moved.exists():
            self._restore_earlier_hook()
        if self._forwarders.exists():
            self._configure("--unset-all", "include.path", "/routedeck-hooks/config$")
            shutil.rmtree(self._forwarders)
        return found

    def _active_folder(self) -> Path:
        return self._git.folder / self._git.line("rev-parse", "--git-path", "hooks")

    def _move_earlier_hook(self) -> None:
        """Keeps its name, depth and neighbours, since hooks find their parts through `$0`."""
        self._moved.mkdir()
        for path in list(self._default.iterdir()):
            if path.name in (_NAME, _LEGACY):
                path.rename(self._moved / path.name)
            elif path.suffix != ".sample":
                (self._moved / path.name).symlink_to(Path("..", "hooks", path.name))

    def _restore_earlier_hook(self) -> None:
        for name in (_NAME, _LEGACY):
            earlier, place = self._moved / name, self._default / name
            # A hook manager may have written the same hook again.
            if _same(earlier, place) or not os.path.lexists(earlier):
                continue
            if os.path.lexists(place):
                raise Refusal(
                    "HOOK_REPLACED",
                    f"{place} was replaced, so your earlier hook cannot go back there.",
                    f"Take what you need from {earlier}, delete that file, and try again.",
                )
            earlier.rename(place)
        shutil.rmtree(self._moved)

    def _install_forwarders(self, review: str) -> Path:
        present = (path.name for path in self._active_folder().glob("*") if path.is_file())
        names = {*_FORWARDED.split(), *(n for n in present if re.fullmatch(r"\w+-[\w-]+", n))}
        self._forwarders.mkdir()
        find = f"root={shlex.quote(str(self._git.folder))}\n{_FIND_CONFIGURED}"
        for name in names - {_NAME}:
            _write(self._forwarders / name, find + _FORWARD)
        script = _write(self._forwarders / _NAME, find + review)
        # An include leaves the user's setting in place, and outlasts husky setting it again.
        included = str(self._forwarders / "config")
        self._git.run("config", "--file", included, "core.hooksPath", str(self._forwarders))
        self._configure("--add", "include.path", included)
        if not self.script:
            self.remove()
            raise Refusal(
                "HOOK_OVERRIDDEN",
                "A setting of core.hooksPath overrides this repository's, so git would skip it.",
                "`git config --show-origin core.hooksPath` names the file.",
            )
        return script

    def _configure(self, *arguments: str) -> None:
        self._git.run("config", "--file", str(self._config), *arguments, ok=(0, 5))


def ranges_to_review(folder: Path, pushed: str, env: Mapping[str, str]) -> dict[str, str]:
    """Each range of new commits, with the ref that it goes to. `pushed` is the hook's input."""
    env = git_variables(env)
    git = Git.at_root(required_root(folder, env), env)
    updates = []
    for line in filter(None, pushed.split("\n")):
        # The first field is what the user typed, which may hold spaces.
        if len(fields := line.rsplit(" ", 3)) != 4:
            message = f"{line[:200]!r} is not what git gives a pre-push hook."
            raise BadInput("INVALID_INPUT", message)
        _, new, ref, old = fields
        # A deletion, and a tag of a blob, name no commit.
        if not ref.startswith("refs/notes/") and (tip := lookup(git, new)):
            updates.append((ref.startswith("refs/tags/"), ref, tip, old))
    branches = [tip for is_tag, _, tip, _ in updates if not is_tag]
    ranges: dict[str, str] = {}
    for is_tag, ref, tip, old in updates:
        covered = is_tag and not git.line("rev-list", "-1", tip, "--not", *branches, "--")
        if not covered and (found := pushed_range(git, tip, old)):
            ranges.setdefault(found, ref)
    return ranges


def _ours_in(folder: Path) -> Path | None:
    scripts = (folder / _NAME, folder / _LEGACY)
    header = _HEADER.encode()
    return next((one for one in scripts if one.is_file() and header in one.read_bytes()), None)


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()


def _write(path: Path, body: str) -> Path:
    path.write_bytes(os.fsencode(_HEADER + body))
    path.chmod(0o755)
    return path
