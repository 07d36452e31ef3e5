"""Reads, verifies and parses the newest revision of each assignment, and does nothing else.

Given a folder of sessions too, it also decompresses and parses each log.
"""

import json
import os
import sys
from hashlib import sha256

SEAL = len(',"sha256":""}') + 64


def names(folder):
    return [f"{folder}/{name}" for name in os.listdir(folder)]  # noqa: PTH208


count = 0
for owner in names(f"{sys.argv[1]}/bridge"):
    for record in names(f"{owner}/assignments"):
        with open(max(names(record)), "rb") as file:  # noqa: PTH123
            raw = file.read()
        count += json.loads(raw)["sha256"] == sha256(raw[:-SEAL] + b"}").hexdigest()
for folder in sys.argv[2:]:
    from zstandard import ZstdDecompressor

    decompressor = ZstdDecompressor()
    for session in (session for project in names(folder) for session in names(project)):
        with open(max(names(session)), "rb") as file:  # noqa: PTH123
            text = decompressor.stream_reader(file, read_across_frames=True).read()
        events = list(map(json.loads, text.splitlines()))
print(count)
