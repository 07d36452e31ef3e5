"""Splits a shell command into the parts that it runs, with tree-sitter's grammar for bash.

Only a small subset of the language is accepted. The grammar splits some words otherwise than bash
does, so the text of each word and of each gap between words is checked as well.
"""

import functools
import itertools
import re
from collections.abc import Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from routedeck.core.config.allow_patterns import Words

_MAX_LENGTH = 10_000
_GROUPS = ("program", "list", "pipeline", "subshell", "command_substitution")
_OPERATORS = ("&&", "||", "|", "|&", ";", "(", "$(", ")")
_CONTROL = re.compile(r"[^\t\n -~\xa0-\ud7ff\ue000-\U0010ffff]")
_BETWEEN_WORDS = re.compile(rb"[ \t]+(\\\n[ \t]*)*")
_BETWEEN_COMMANDS = re.compile(rb"([ \t]\\\n|[ \t\n])*")
_BARE = re.compile(r"""([^\s\\'"`$;&|<>()#]|\\[!-~ ])+""")
_QUOTED = re.compile(r"([^\\\"`$]|\\[^\n])*")
# zsh also expands a leading = and, with an option, ^.
_EXPANDS = re.compile(r"[*?\[{^]|(^|[=:])~|^=")
_PROGRAM = re.compile(r"[\w./+@][\w./+@ -]*")
_RESERVED = re.compile(
    "if|then|else|elif|fi|case|esac|for|select|while|until|do|done|in|function|coproc"
)
_REDIRECTION = re.compile(r"([0-9]?(>>?|<)|&>)[ \t]*")
_HARMLESS_REDIRECTION = re.compile(r"[12]?>&[12]|([12]?>>?|&>|<)[ \t]*/dev/null")
# Not any file named bash, which the child could have written.
_SHELL = re.compile(r"((/usr(/local)?|/opt/homebrew)?/bin/)?(ba|z)?sh")


class _Unsupported(Exception):
    pass


def parts_of(command: str) -> list[Words] | None:
    """Every command that it may run and file that it may open. None if that is not certain.

    A redirection is the part `(">", file)` or `("<", file)`.
    """
    try:
        return _Script(command).parts
    except (_Unsupported, RecursionError):
        return None


@functools.cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _require(condition: object) -> None:
    if not condition:
        raise _Unsupported


class _Script:
    def __init__(self, text: str) -> None:
        _require(len(text) <= _MAX_LENGTH and not _CONTROL.search(text))
        self.parts: list[Words] = []
        self._source = text.encode()
        root = Parser(_bash()).parse(self._source).root_node
        around = self._source[: root.start_byte] + self._source[root.end_byte :]
        _require(not root.has_error and not around.strip(b" \t\n"))
        self._statement(root)

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode()

    def _gap(self, before: Node, after: Node) -> bytes:
        return self._source[before.end_byte : after.start_byte]

    def _children(self, node: Node, gap: re.Pattern[bytes] | None) -> Sequence[Node]:
        """The node's children, which must hold all its text but for such gaps."""
        children = node.children
        _require(children and children[0].start_byte == node.start_byte)
        _require(not self._source[children[-1].end_byte : node.end_byte].strip(b" \t\n"))
        for pair in itertools.pairwise(children):
            _require(gap.fullmatch(self._gap(*pair)) if gap else not self._gap(*pair))
        return children

    def _statement(self, node: Node) -> None:
        if node.type == "command":
            self._command(node)
        elif node.type == "redirected_statement":
            body, *redirections = self._children(node, _BETWEEN_WORDS)
            self._statement(body)
            for redirection in redirections:
                self._redirection(redirection)
        else:
            _require(node.type in _GROUPS and not self._text(node).startswith(("((", "$((")))
            children = self._children(node, _BETWEEN_COMMANDS)
            for before, after in itertools.pairwise(children):
                if before.is_named and after.is_named:
                    _require(b"\n" in self._gap(before, after).replace(b"\\\n", b""))
            for child in children:
                if child.is_named:
                    self._statement(child)
                else:
                    _require(self._text(child) in _OPERATORS)

    def _command(self, node: Node) -> None:
        words: list[str | None] = []
        for child in self._children(node, _BETWEEN_WORDS):
            if child.type == "variable_assignment":
                name, sign, *value = self._children(child, None)
                _require(re.fullmatch(r"[A-Za-z_]\w*", self._text(name), re.ASCII))
                given = self._joined(value)
                _require(sign.type == "=" and given is not None)
                words.append(f"{self._text(name)}={given}")
            elif child.type == "command_name":
                program = self._joined(self._children(child, None)) or ""
                _require(_PROGRAM.fullmatch(program) and not _RESERVED.fullmatch(program))
                words.append(program)
            else:
                words.append(self._word(child))
        match words:
            case [str(shell), "-c" | "-lc", str(script)] if _SHELL.fullmatch(shell):
                self.parts += _Script(script).parts
            case _:
                self.parts.append(tuple(words))

    def _redirection(self, node: Node) -> None:
        _require(node.type == "file_redirect")
        if _HARMLESS_REDIRECTION.fullmatch(self._text(node)):
            return
        target = node.children[-1]
        operator = self._source[node.start_byte : target.start_byte].decode()
        file = self._word(target)
        _require(_REDIRECTION.fullmatch(operator) and file is not None)
        self.parts.append(("<" if "<" in operator else ">", file))

    def _joined(self, nodes: Sequence[Node]) -> str | None:
        pieces = [self._word(node) for node in nodes]
        return None if None in pieces else "".join(filter(None, pieces))

    def _word(self, node: Node) -> str | None:
        """The word as the program gets it, or None if the shell expands it."""
        text = self._text(node)
        match node.type:
            case "word" | "number":
                _require(_BARE.fullmatch(text))
                expands = _EXPANDS.search(re.sub(r"\\.", "_", text))
                return None if expands else re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                _require(re.fullmatch("'[^']*'", text))
                return text[1:-1]
            case "concatenation":
                return self._joined(self._children(node, None))
            case "command_substitution":
                self._statement(node)
                return None
            case "string":
                return self._string(node)
        raise _Unsupported

    def _string(self, node: Node) -> str | None:
        inner = [child for child in node.children if child.type == "command_substitution"]
        edges = [edge for child in inner for edge in (child.start_byte, child.end_byte)]
        edges = [node.start_byte + 1, *edges, node.end_byte - 1]
        _require(self._source[node.start_byte] == self._source[node.end_byte - 1] == ord('"'))
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            _require(_QUOTED.fullmatch(self._source[start:end].decode()))
        for child in inner:
            self._statement(child)
        return None if inner else re.sub(r'\\([\\"`$])', r"\1", self._text(node)[1:-1])
