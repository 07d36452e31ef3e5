"""Hosts with a real sshd, each in its own network namespace and joined to a laptop's by a veth.

The laptop's namespace is private too, so the tests' own network gets no route.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.kit.hosts import Hosts, write_script
from tests.kit.real import installed
from tests.kit.sandbox import eventually
from tests.kit.ssh import KEY_LINES

_KEY_LINES = dict(zip(("monitor", "metadata", "usual"), (*KEY_LINES, "PUBLIC_KEY"), strict=True))
_SYSTEM = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
# A login must not read this machine's own profile, which may hold real keys.
_WITHOUT_PROFILE = 'mount --bind /dev/null /etc/profile && exec "$@"'


class _Namespace:
    def __init__(self, stack, inside=()):
        own_user = () if inside or not os.geteuid() else ("--map-root-user",)
        argv = [*inside, "unshare", "--net", *own_user, "sh", "-c", "echo; exec cat"]
        ends = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen(argv, env=_SYSTEM, **ends))
        assert holder.stdout.readline()
        self.pid = holder.pid
        as_its_root = ("--user", "--preserve-credentials") if os.geteuid() else ()
        self.enter = [shutil.which("nsenter"), f"--target={self.pid}", "--net", *as_its_root]
        self.ip("link set lo up")

    def ip(self, *commands):
        argv = [*self.enter, "ip", "-batch", "-"]
        subprocess.run(argv, input="\n".join(commands), text=True, env=_SYSTEM, check=True)


class SshHosts(Hosts):
    def __init__(self, near):
        super().__init__(near)
        self.bin, self.laptop = installed("openssh") / "bin", _Namespace(self)
        self._servers, self._numbers = {}, {}
        self._keys = {name: self._key(name) for name in ("host", "user")}
        (self.folder / "known_hosts").write_text(f"* {self._keys['host']}")
        self._config = self.folder / "config"
        self._config.write_text(
            f"User {psutil.Process().username()}\nIdentityFile {self.folder}/user\n"
            f"IdentitiesOnly yes\nUserKnownHostsFile {self.folder}/known_hosts\n"
        )
        # ssh reads the config of the account's home, whatever HOME says.
        ssh = [*self.laptop.enter, str(self.bin / "ssh"), "-F", str(self._config)]
        write_script(near.bin / "ssh", f'exec {shlex.join(ssh)} "$@"')

    def serve(self, name, far, key="usual", settings=()):
        space = self._join(name)
        keys = far.folder / "authorized_keys"
        line = _KEY_LINES[key].replace("~/.local/bin/routedeck", str(far.program))
        keys.write_text(line.replace("PUBLIC_KEY", self._keys["user"]))
        lines = [
            *settings,
            f"HostKey {self.folder}/host",
            f"AuthorizedKeysFile {keys}",
            "AuthenticationMethods publickey",
            "SetEnv " + " ".join(f"{name}={value}" for name, value in far.env.items()),
            *(f"{name} no" for name in ("StrictModes", "PermitUserRC", "PerSourcePenalties")),
            "PidFile none",
        ]
        (config := far.folder / "sshd_config").write_text("\n".join(lines))
        (log := far.folder / "sshd.log").touch()
        as_the_user = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        argv = [*space.enter, "unshare", "--mount", "sh", "-c", _WITHOUT_PROFILE, "sh"]
        argv += [*(as_the_user if os.geteuid() else ()), self.bin / "sshd", "-D", "-f", config]
        self._servers[name] = self._spawn([*argv, "-E", log])
        eventually(lambda: "Server listening" in log.read_text())

    def add_dead(self, name):
        """A machine that is up, without an sshd."""
        self._join(name)

    def set_option(self, name, option):
        self._config.write_text(f"Host {name}\n{option}\nHost *\n{self._config.read_text()}")

    def delay(self, seconds):
        """Sends every session through a relay that adds this much to each round trip."""
        addresses = {2000 + n: f"10.77.{n}.2" for n in self._numbers.values()}
        routes = (f"{port}={address}" for port, address in addresses.items())
        relay = [sys.executable, Path(__file__).with_name("slow_relay.py"), str(seconds / 2)]
        started = self._spawn([*self.laptop.enter, *relay, *routes], stdout=subprocess.PIPE)
        assert started.stdout.readline()
        for name, number in self._numbers.items():
            self.set_option(name, f"HostName 127.0.0.1\nPort {2000 + number}")

    def cut(self, name):
        """Closes the open connections. New ones hang until `plug_in`."""
        self.freeze(name)
        for session in psutil.Process(self._servers[name].pid).children():
            for process in (*session.children(), session):
                with contextlib.suppress(psutil.NoSuchProcess):
                    if process.name().startswith("sshd"):
                        process.kill()

    def unplug(self, name):
        """Packets vanish, and neither side is told."""
        self.laptop.ip(f"link set to{self._numbers[name]} down")

    def plug_in(self, name):
        self.laptop.ip(f"link set to{self._numbers[name]} up")
        psutil.Process(self._servers[name].pid).resume()

    def freeze(self, name):
        """The kernel still accepts connections, and nothing answers them."""
        server = psutil.Process(self._servers[name].pid)
        server.suspend()
        self.callback(server.resume)

    def bytes_exchanged(self):
        """For each host, both ways, with the headers of Ethernet, IP and TCP."""
        table = Path(f"/proc/{self.laptop.pid}/net/dev").read_text().splitlines()[2:]
        counts = {line.split(":")[0].strip(): line.split(":")[1].split() for line in table}
        links = ((name, counts[f"to{number}"]) for name, number in self._numbers.items())
        return {name: int(link[0]) + int(link[8]) for name, link in links}

    def _join(self, name):
        space = _Namespace(self, self.laptop.enter)
        number = self._numbers[name] = len(self._numbers) + 1
        self.laptop.ip(
            f"link add to{number} type veth peer name eth0 netns {space.pid}",
            f"link set to{number} addrgenmode none",
            f"address add 10.77.{number}.1/24 dev to{number}",
            f"link set to{number} up",
        )
        address = f"address add 10.77.{number}.2/24 dev eth0"
        space.ip("link set eth0 addrgenmode none", address, "link set eth0 up")
        self.set_option(name, f"HostName 10.77.{number}.2")
        self.configure(name)
        return space

    def _key(self, name):
        key = self.folder / name
        argv = [self.bin / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", key]
        subprocess.run(argv, env={}, check=True)
        return key.with_suffix(".pub").read_text()

    def _spawn(self, argv, **options):
        process = self.enter_context(subprocess.Popen(argv, env=_SYSTEM, **options))
        self.callback(process.terminate)
        return process


@pytest.fixture
def ssh_hosts(sandbox):
    with SshHosts(sandbox) as made:
        yield made
