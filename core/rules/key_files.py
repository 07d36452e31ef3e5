"""Tells the files that hold secrets, which a read-only child would send to its provider."""

import fnmatch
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
    *(f"*{stem}.{kind}" for stem in ("credentials", "secrets") for kind in _DATA),
)
PUBLIC_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")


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


def holds_private_key(content: bytes) -> bool:
    return b"PRIVATE KEY" in content and bool(_PRIVATE_KEY.search(content))
