"""The fork server: `python -m tests.kit.forking.server LISTENING_FD SOCKET PADDING`.

It loads routedeck once, forks for each client, and ends when its input is closed.
"""

import atexit
import contextlib
import ctypes
import fcntl
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

from tests.kit.forking.preload import preload
from tests.kit.forking.seams import fork_engines_and_tool_servers


def serve(listener):
    """Returns only in a fork, with the request that it is to run."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake.fileno())
    pids = {}
    while True:
        ready = select.select([0, listener, woken, *pids], [], [])[0]
        if 0 in ready:
            os._exit(0)
        for client in pids.keys() & ready:
            number = client.recv(1)
            os.kill(pids[client], number[0] if number else signal.SIGKILL)
            if not number:
                del pids[client]
                client.close()
        if woken in ready:
            woken.recv(4096)
            _report_exits(pids)
        if listener in ready:
            client, _ = listener.accept()
            request, files, *_ = socket.recv_fds(client, 256 * 1024, 4)
            if not request:
                client.close()
            elif pid := os.fork():
                pids[client] = pid
                for file in files:
                    os.close(file)
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (listener, woken, wake, client, *pids):
                    inherited.close()
                return files, *marshal.loads(request)


def _report_exits(pids):
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            for client in [client for client, pid in pids.items() if pid == ended[0]]:
                del pids[client]
                with client, contextlib.suppress(OSError):
                    client.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))
                    # Closing with a signal still unread would reset the connection.
                    client.shutdown(socket.SHUT_RD)
                    while client.recv(1):
                        pass


def take_over(files, argv, env, umask, terminal):
    """Gives this process the client's surroundings."""
    os.setsid()
    os.fchdir(files[3])
    for number, file in enumerate(files[:3]):
        os.dup2(file, number)
    for file in files:
        os.close(file)
    if terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.environb.clear()
    os.environb.update(env)
    _show_in_proc(argv, env)
    time.tzset()
    tempfile.tempdir = None
    _open_streams()
    # routedeck reads the umask at import.
    if os.umask(umask) != umask:
        os.execv(argv[0], argv)


def _show_in_proc(argv, env):
    """Overwrites the padded memory from which /proc reads the arguments and the environment."""
    bounds = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:49]
    areas = (map(os.fsencode, argv), map(b"=".join, env.items()))
    for start, end, words in zip(map(int, bounds[::2]), map(int, bounds[1::2]), areas, strict=True):
        size = end - start
        ctypes.memmove(start, b"\0".join(words)[: size - 1].ljust(size, b"\0"), size)


def _open_streams():
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = os.fdopen(
            number,
            "w" if number else "r",
            buffering=1 if name == "stderr" else -1,
            errors="backslashreplace" if name == "stderr" else "surrogateescape",
            newline="\n",
            closefd=False,
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def run(argv):
    """Runs `SCRIPT ARGUMENTS` or `python -P -m MODULE ARGUMENTS`, and returns the exit status."""
    try:
        if argv[1:3] == ("-P", "-m"):
            sys.argv = list(argv[3:])
            sys.modules.pop(argv[3], None)
            runpy.run_module(argv[3], run_name="__main__", alter_sys=True)
        else:
            sys.argv = list(argv)
            runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    return 0


def leave(status):
    """Exits as Python does, but without freeing each object, which would copy every page."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    gc.disable()
    preload()
    fork_engines_and_tool_servers(sys.argv[2], setattr)
    sys.path.remove(str(Path.cwd()))
    gc.freeze()
    gc.enable()
    files, argv, *surroundings = serve(socket.socket(fileno=int(sys.argv[1])))
    take_over(files, argv, *surroundings)
    leave(run(argv))
