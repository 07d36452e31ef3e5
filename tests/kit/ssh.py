"""A real OpenSSH server on the loopback interface, with the keys of docs/guides/monitoring.md."""

import contextlib
import re
import subprocess

import psutil
import pytest

from tests.kit.manual import PAGES, example
from tests.kit.ports import reserved_port
from tests.kit.real import installed
from tests.kit.sandbox import ROUTEDECK, Outcome, eventually
from tests.kit.terminal import Terminal

KEY_LINES = example("guides/monitoring", "text", "PUBLIC_KEY").text.splitlines()
KEEP_ALIVE = example("guides/monitoring", "text", "ClientAlive").text
ALLOWED = {
    name
    for cell in re.findall(r"^\| (`.*?`) \|", PAGES["guides/monitoring"].read_text(), re.MULTILINE)
    for name in re.findall(r"`(\w+)`", cell)
}
"""The reading commands that the guide promises a monitor key."""


class Ssh:
    """The keys are `monitor` and `metadata`, as in the guide, and `usual`, with no limits."""

    def __init__(self, sandbox):
        self.bin, self.folder = installed("openssh") / "bin", sandbox.folder / "ssh"
        self._open = contextlib.ExitStack()
        self.port = self.spare_port()
        self.program = sandbox.user / ".local" / "bin" / "routedeck"
        self.program.parent.mkdir(parents=True)
        self.program.symlink_to(ROUTEDECK)
        self.folder.mkdir()
        monitor, metadata = KEY_LINES
        lines = {"monitor": monitor, "metadata": metadata, "usual": "PUBLIC_KEY"}
        authorized = (line.replace("PUBLIC_KEY", self._key(key)) for key, line in lines.items())
        (self.folder / "authorized_keys").write_text("".join(authorized))
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {self._key('host')}")
        # Like a stock server it allows sftp and forwarding, so only the key's line can refuse them.
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder}/host",
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            "AuthenticationMethods publickey",
            "Subsystem sftp internal-sftp",
            "SetEnv " + " ".join(f"{name}={value}" for name, value in sandbox.env.items()),
            *(f"{name} no" for name in ("StrictModes", "PermitUserRC", "PerSourcePenalties")),
            "PidFile none",
            KEEP_ALIVE,
        ]
        (self.folder / "sshd_config").write_text("\n".join(settings))
        log = self.folder / "log"
        log.touch()
        argv = [self.bin / "sshd", "-D", "-f", self.folder / "sshd_config", "-E", log]
        self._server = self._spawn(argv)
        eventually(lambda: "Server listening" in log.read_text())

    def spare_port(self):
        return self._open.enter_context(reserved_port())

    def options(self, key):
        settings = {
            "Port": self.port,
            "IdentityFile": self.folder / key,
            "IdentitiesOnly": "yes",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "BatchMode": "yes",
            "LogLevel": "INFO",
        }
        return ["-F", "/dev/null", *(f"-o{name}={value}" for name, value in settings.items())]

    def command(self, key, *words, flags=(), program="ssh"):
        return [self.bin / program, *self.options(key), *flags, "--", "127.0.0.1", *words]

    def run(self, key, *words, stdin=b"", **how):
        done = subprocess.run(
            self.command(key, *words, **how), env={}, input=stdin, capture_output=True
        )
        out, err = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
        assert "Traceback" not in err, err
        return Outcome(done.returncode, out, err)

    def start(self, key, *words, **how):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self._spawn(self.command(key, *words, **how), **pipes)

    def terminal(self, key, *words):
        return self._open.enter_context(Terminal(self.command(key, *words, flags=["-t"]), env={}))

    def monitors(self):
        """The routedeck processes that the server has started."""
        started = psutil.Process(self._server.pid).children(recursive=True)
        return [one for one in started if one.name() == "routedeck"]

    def close(self):
        self._open.close()

    def _key(self, name):
        key = self.folder / name
        argv = [self.bin / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", key]
        subprocess.run(argv, env={}, check=True)
        return key.with_suffix(".pub").read_text()

    def _spawn(self, argv, **options):
        process = self._open.enter_context(subprocess.Popen(argv, env={}, **options))
        self._open.callback(process.terminate)
        return process


@pytest.fixture
def ssh(sandbox):
    with contextlib.closing(Ssh(sandbox)) as server:
        yield server
