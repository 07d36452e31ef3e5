"""Help and its examples, and what a wrong command line is told."""

import pytest

from tests.kit.command_lines import ROOT, invoke, parse, words_of


def walk(command, *path):
    yield path, command
    for name, one in getattr(command, "commands", {}).items():
        yield from walk(one, *path, name)


COMMANDS = dict(walk(ROOT))


def helped(*path):
    done = invoke(*path, "-h")
    assert done.exit_code == 0
    return done.stdout


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_explains_every_option_and_has_examples_that_parse(path):
    text, examples = helped(*path).split("\nExamples\n")
    for parameter in COMMANDS[path].params:
        assert parameter.help, parameter.name
        assert parameter.help.split()[0] in text
        assert all(name in text for name in parameter.opts if name.startswith("-"))
        assert all(choice in text for choice in getattr(parameter.type, "choices", ()))
    assert examples.strip()
    for example in examples.splitlines():
        assert len(example) <= 80, "it would wrap on a small terminal"
        assert parse(words_of(example))[: len(path)] == path


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_help_breaks_no_word_at_any_width(terminal, columns):
    shown = terminal("delegate", "--help", size=(columns, 250))
    assert shown.wait_for_exit() == 0
    before_examples = shown.text.partition("Examples")[0]
    assert before_examples.split() == helped("delegate").partition("Examples")[0].split()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["ask", "-v means what?"], "routedeck ask … -- '-v means what?'"),
        (["delegate", "- first\n- second" * 9], 'routedeck delegate … -- "…"'),
        (["send", "a", "-b or not"], "routedeck send … -- '-b or not'"),
        (["ask", "--json is what?"], "routedeck ask … -- '--json is what?'"),
        (["answer", "a", "-1"], "Put an answer that starts with a dash last, after --"),
        (["ask", "Hi", "--backgrund"], "Did you mean --background"),
        (["delegate", "mend", "the", "cart"], "Put a prompt of several words in quotes."),
        (["attest", "one"], "routedeck attest ROUTE --by NAME --basis TEXT"),
        (["delegate", "Go.", "--route", ""], "'--route': it is empty"),
        (["run"], "Did you mean 'runs'?"),
        (["version"], "'version'. [INVALID_USAGE]\n→ routedeck --version"),
        (["plan", "show", "audit"], "→ routedeck show PLAN"),
        (["--json", "runs"], "--json goes after the command."),
        (["--permission", "edit", "delegate", "Go."], "→ routedeck delegate --permission …"),
        (["plan", "--again", "run", "audit"], "→ routedeck plan run --again …"),
        (["--json"], "--json goes after a command."),
        (["runs", "--version"], "→ routedeck --version"),
        (["show", "a", "--onto", "main"], "--onto is not an option of this command, but of land."),
        (["--onto", "main", "show", "a"], "--onto is not an option of this command, but of land."),
        (["ask", "--", "Hi", "--json"], "--json goes before --"),
        (["delegate", "Go.", "--permission=full", "--permission", "ask"], "is given twice"),
        (["delegate", "Go.", "--worktree", "--no-worktree"], "--worktree or --no-worktree, not"),
        (["delegate", "Go.", "--intent", "--worktree"], "--intent needs a value"),
        (["runs", "--\x1b[2J"], "routedeck runs --help"),
    ],
)
def test_a_wrong_command_line_is_told_the_mend(words, said):
    done = invoke(*words)
    assert done.exit_code == 2
    assert said in (done.stdout if "--json" in words[1:] else done.stderr)
    assert "\x1b" not in done.stderr


def test_what_may_repeat_or_look_like_an_option_still_parses():
    repeated = ["--check", "a", "--check", "b", "--json", "--json", "--intent=--worktree"]
    assert parse(["delegate", *repeated, "--", "--intent"]) == ("delegate",)


def test_help_leads_with_the_everyday_commands_and_names_each_once():
    page = helped()
    assert page.partition("\nEvery day\n")[2].split()[0] == "delegate"
    names = [line.split()[0] for line in page.partition("\nExamples")[0].splitlines() if line]
    assert names.index("delegate") < names.index("watch")
    assert all(page.count(f"\n  {name}  ") == 1 for name in ROOT.commands)


def test_the_mend_for_a_dash_works_and_json_is_asked_of_mistakes_too(sandbox):
    sandbox.add_stand_in("one", "north")
    assert sandbox.json("ask", "-v DO:prompt", status=2)["reason"] == "INVALID_USAGE"
    assert sandbox.run("ask", "--", "-v DO:prompt").out == "-v DO:prompt\n"
