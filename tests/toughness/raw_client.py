"""A client of a sandbox's engine that sends whatever bytes it is given."""

import socket

import msgspec

from routedeck.core.ipc.protocol import GREETING, Reply, socket_address


class RawClient:
    def __init__(self, sandbox):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        with socket_address(sandbox.home / "engine.sock") as address:
            self.socket.connect(address)
        self._lines = self.socket.makefile("rb")
        assert self._lines.readline() == GREETING

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self.socket.close()

    def reply(self):
        """The first that is no notice."""
        replies = (msgspec.json.decode(line, type=Reply) for line in self._lines)
        return next(reply for reply in replies if reply.notice is None)
