"""Recognises files that hold secrets. A child that read one would send it to its provider."""

import contextlib
import fnmatch
import os
import re
from pathlib import Path

_DATA = ("json", "yaml", "yml", "toml", "ini", "xml", "csv", "txt", "properties")
SECRET_PATTERNS = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg"),
    *(".git-credentials", ".git/config", ".vault-token", ".secrets", "*credentials"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("*.tfvars", "*.tfstate", "*.tfstate.backup", "kubeconfig", "auth.json"),
    *(".ssh/*", ".gnupg/*", ".aws/*", ".azure/*", ".kube/config", ".docker/config.json"),
    *(".config/gh/hosts.yml", ".config/gcloud/*", "client_secret*.json"),
    # These hold the variables of a process or a shell.
    *("proc/**/environ", ".claude/shell-snapshots/*", ".codex/shell_snapshots/*"),
    *(f"*{stem}.{kind}" for stem in ("credentials", "secrets") for kind in _DATA),
)
PUBLIC_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")
_SEARCHED_BYTES = 1 << 20
_SHELL_WORD = re.compile(r"[^\s;&|<>()`=:,]+")


def _matcher(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE)


_BY_NAME = _matcher([pattern for pattern in SECRET_PATTERNS if "/" not in pattern])
_BY_PLACE = _matcher([f"*/{pattern}" for pattern in SECRET_PATTERNS if "/" in pattern])
# A key block on a line of its own, or as in a service account's JSON; not code that names one.
_PRIVATE_KEY = re.compile(
    rb'(?:^[ \t]*|"private_key": *")-----BEGIN [A-Z ]{0,20}PRIVATE KEY', re.MULTILINE
)


def named_as_key_file(path: Path) -> bool:
    if path.name.lower().endswith(PUBLIC_SUFFIXES):
        return False
    return bool(_BY_NAME.match(path.name) or _BY_PLACE.match(str(path)))


def is_key_file(path: Path) -> bool:
    """Whether this exists and is a key file: by its name, by where it leads, or by its content."""
    with contextlib.suppress(OSError, ValueError):
        real = Path(os.path.realpath(path, strict=True))
        if real.is_dir():
            return named_as_key_file(real / "any")
        if named_as_key_file(path) or named_as_key_file(real):
            return True
        if real.is_file():
            with real.open("rb") as file:
                return holds_private_key(file.read(_SEARCHED_BYTES))
    return False


def names_key_file(command: str, cwd: Path) -> bool:
    """Whether a word of a shell command is a key file. A command can also reach one unnamed."""
    for word in set(_SHELL_WORD.findall(re.sub(r"""['"\\]""", "", command))):
        path = cwd / word.strip("@*")
        # A bare word must be a file here, since code is full of words such as `item.key`.
        is_path = "/" in word or word.startswith(".env")
        if is_key_file(path) or (is_path and named_as_key_file(path)):
            return True
    return False


def holds_private_key(content: bytes) -> bool:
    return b"PRIVATE KEY" in content and bool(_PRIVATE_KEY.search(content))
