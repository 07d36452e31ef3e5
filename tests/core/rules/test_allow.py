"""Which commands an `allow` list covers, checked against a real bash too."""

import os
import random
import shutil
import subprocess

import pytest

from routedeck.core.config.allow_patterns import Pattern
from routedeck.core.rules.allow.matching import covering, needing_rules
from routedeck.core.rules.allow.suggestions import suggested
from routedeck.core.rules.allow.syntax import parts_of

LIST = ["pytest *", "npm test", "tail -5", "git diff --name-only", "mypy src/*", "CI=* npm test"]
LIST += ["timeout *", "env *", "xargs *", "uv run *", "bash *", "eval *", "printf *", "find *"]
LIST += ["> out/*", "nice -n 5 make *", "cp * backup"]
ALLOWED = r"""
pytest
pytest -q 'tests/a b.py' -k "x or y" tests/*.py
"npm" te\st
pytest -q 2>&1 | tail -5
npm test && (pytest; npm test) || pytest >/dev/null
pytest $(git diff --name-only) "$(npm test)"
pytest '$(git push)' "a; git push" \; git push
CI=1 npm test
mypy src/a/b.py
pytest > out/log
cd sub && pytest
timeout 60 pytest -q
env CI=1 npm test
uv run pytest
git diff --name-only | xargs pytest
nice -n 5 make all
/bin/bash -lc 'pytest -q && npm test'
/bin/zsh -c "bash -lc 'npm test'"
find . -name '*.py'
cp a backup
"""
ASKING = r"""
git push
pytest-evil
./pytest
npm test --prefix /other
npm test $(git diff --name-only)
pytest; git push
pytest && git push
pytest | sh
pytest & git push
pytest $(git push)
pytest "$(git push)"
pytest `git push`
pytest <(git push)
pytest $API_KEY
pytest "${x:=$(git push)}"
pytest $((1))
pytest > ~/.bashrc
pytest > notes.txt
pytest > out/../a
pytest < /etc/hosts
pytest >& notes.txt
npm test >/dev/null --prefix /other
pytest <<< x
LD_PRELOAD=x.so pytest
PATH=.; pytest
export PATH=.; pytest
CI=$(git push) npm test
"CI=1" npm test
mypy src/../../a
mypy src/a --cache-dir=/
cp --target-directory=x backup
cd .. && pytest
cd / && pytest
cd && pytest
cd - && pytest
cd out-link && pytest
cd sub && cd out-link-2 && pytest
timeout 60 git push
timeout -s KILL 60 pytest
env PATH=. pytest
env -S 'git push' pytest
xargs npm test
xargs env
uv run --with evil pytest
uv run git push
bash script.sh
bash -xc 'git push'
bash -c 'git push' pytest
/bin/bash -lc 'pytest; git push'
./bash -c pytest
eval pytest '; git push'
printf -v 'a[$(git push)]' x
find . -exec git push \;
f() { git push; }; pytest
if pytest; then git push; fi
pytest 'unclosed
"""


def is_allowed(command, folder):
    parts = list(needing_rules(parts_of(command) or (), folder))
    return bool(covering(parts, [*map(Pattern.parse, LIST)]))


def test_a_command_is_allowed_only_if_every_part_is(tmp_path):
    (tmp_path / "sub").mkdir()
    for link in "out-link", "sub/out-link-2":
        (tmp_path / link).symlink_to(tmp_path.parent)
    allowed = [*ALLOWED.strip().splitlines(), "pytest \\\n  -q\nnpm test\n"]
    asking = [*ASKING.strip().splitlines(), "", "pytest\ngit push", "pytest\n\\git push"]
    asking += ["pytest\\\n-evil", "pytest\rx", "pytest \udc80", "(" * 4000 + "pytest" + " )" * 4000]
    assert [command for command in allowed if not is_allowed(command, tmp_path)] == []
    assert [command for command in asking if is_allowed(command, tmp_path)] == []


@pytest.mark.parametrize(
    ("command", "patterns"),
    [
        ("git diff --stat", ["git diff --stat"]),
        ("find . -name x", ["find . -name x"]),
        ("python -c 'print(1)'", ["python -c 'print(1)'"]),
        ("rm -r build/x", ["rm -r build/x"]),
        ("git status -s && ls *.py", ["git status *", "ls *"]),
        ("uv run pytest -q tests/test_a.py::test_b", ["uv run pytest -q tests/*"]),
        ("pytest --basetemp out/x tests/a.py", ["pytest --basetemp out/x tests/*"]),
        ("/bin/bash -lc 'npm test 2>&1 | tail -3 > log'", ["tail -3", "> log"]),
        ("rm *.pyc", []),
        ("git add '*'", []),
        ("ls; make $X", []),
    ],
)
def test_a_suggestion_leaves_no_option_open(command, patterns):
    found = suggested(parts_of(command) or (), [Pattern.parse("npm test")])
    assert [pattern.text for pattern in found] == patterns


@pytest.mark.parametrize("text", ["", "*", "py* -q", "A=1 *", "a && b", "a > b", "a 'b", "a '*'"])
def test_a_pattern_that_would_mislead_is_refused(text):
    with pytest.raises(ValueError, match="a pattern of `allow`"):
        Pattern.parse(text)


STUBS = ["a", "b", "ab", "aa", "ba", "x", "2"]
# No slash, so that nothing can name a file outside the test's folder.
WORDS = [*STUBS, "-q", "'a b'", '"x;b"', "''", '""', "V=1", "V=", "$(b)", '"$(b x)"', "é", "a\\ b"]
JOINS = [" ; ", ";", " && ", "||", " | ", "\n", " > x\n", " 2>&1 | ", " >>b;", " |& "]
NOISE = [*" \t\n\\'\"`$#;&|<>(){}[]*?~=!-:,%+@^\r\xa0", "\\\n", " \\\n", "\n\\", "$(", "2>", "=="]
NOISE += ["<<", "$V", "$'", "bash -c ", "time ", *WORDS]


def random_command(chance):
    text = ""
    for _ in range(chance.randint(1, 3)):
        words = [chance.choice(STUBS), *chance.choices(WORDS, k=chance.randint(0, 3))]
        command = " ".join(["V=1"] * (chance.random() < 0.1) + words)
        form = chance.choice(["{}"] * 6 + ["({})", "bash -c '{}'", 'a "$({})"'])
        text += (chance.choice(JOINS) if text else "") + form.format(command)
    for _ in range(chance.randint(0, 3)):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(NOISE) + text[at + (chance.random() < 0.2) :]
    return text


def fits(seen, ran):
    """Whether these words are what was predicted. An expanded word stands for any number."""
    if not seen:
        return not ran
    if seen[0] is None:
        return any(fits(seen[1:], ran[at:]) for at in range(len(ran) + 1))
    return ran[:1] == seen[:1] and fits(seen[1:], ran[1:])


@pytest.mark.parametrize("count", [200, pytest.param(4000, marks=pytest.mark.long)])
def test_bash_runs_and_writes_only_what_the_parser_saw(tmp_path, count):
    bash, chance, compared = shutil.which("bash"), random.Random(count), 0
    stubs, log, work = tmp_path / "bin", tmp_path / "log", tmp_path / "work"
    stubs.mkdir()
    for shell in "bash", "sh":
        (stubs / shell).symlink_to(bash)
    for name in STUBS:
        record = f"""printf '%s\\0' "${{V+V=$V}}" {name} "$@" > "$LOG/$$"\n"""
        (stubs / name).write_text(f"#!/bin/sh\n{record}exit {int(name == 'ab')}\n")
        (stubs / name).chmod(0o755)
    env = {"PATH": str(stubs), "HOME": str(work), "LOG": str(log)}
    while compared < count:
        parts = parts_of(command := random_command(chance))
        # The list can allow no other program here. Wrappers have their own cases, above.
        programs = {next(word for word in words if "=" not in word) for words in parts or ()}
        if not parts or not programs <= {*STUBS, "<", ">"}:
            continue
        compared += 1
        log.mkdir(), work.mkdir()
        done = subprocess.run(
            [bash, "-c", command], cwd=work, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert b"not found" not in done.stderr, command
        for file in log.iterdir():
            variable, *ran = file.read_bytes().decode().split("\0")[:-1]
            # Only V is recorded, and the last value counts.
            seen = [(_variable(words), _without_variables(words)) for words in parts]
            assert any(v == variable and fits(words, tuple(ran)) for v, words in seen), command
        assert {(">", name) for name in os.listdir(work)} <= {*parts}, command  # noqa: PTH208
        if not (done.stderr or {"&", "|"} & {*command}):
            assert len([*log.iterdir()]) == sum(words[0] not in "<>" for words in parts), command
        shutil.rmtree(log), shutil.rmtree(work)


def _without_variables(words):
    return words[next(at for at, word in enumerate(words) if "=" not in word) :]


def _variable(words):
    leading = words[: -len(_without_variables(words))]
    return next((word for word in reversed(leading) if word.startswith("V=")), "")
