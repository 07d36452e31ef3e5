"""Reads the files that the stand-in agent leaves."""

import json

from tests.kit.sandbox import is_running


def running(pid_file):
    return is_running(int(pid_file.read_text()))


def requests(log):
    return [json.loads(line) for line in log.read_text().splitlines()]
