"""Reads, verifies and parses the newest revision of each assignment, and does nothing else."""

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
print(count)
