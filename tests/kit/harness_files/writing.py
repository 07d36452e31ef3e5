"""JSON and files, as JavaScript writes them."""

import json
from hashlib import sha256


def js(value):
    """The bytes of JavaScript's JSON.stringify."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def hashed(text):
    return sha256(text.encode()).hexdigest()


def sealed(covered, envelope):
    return js(envelope | {"sha256": sha256(js(covered)).hexdigest()})


def replace_atomically(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.tmp")
    temporary.write_bytes(content)
    temporary.replace(path)
    return path
