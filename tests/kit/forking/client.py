"""Has the fork server run a command in its place: `python -I -S client.py SOCKET COMMAND...`.

It passes signals on and ends as the fork does. It imports only built-in modules, to start quickly.
"""

import _signal as signal
import _socket as socket
import marshal
import posix
import sys

FORWARDED = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH", "CONT")
READ_AT_START_UP = (b"PYTHON", b"TEXTUAL", b"LD_", b"LC_", b"LANG")
AS_IN_SERVER = (b"", b"C.UTF-8")


def give_up_terminal():
    """Returns whether there was one. A terminal can control only one session."""
    if not (posix.isatty(0) and posix.getsid(0) == posix.getpid()):
        return False
    import fcntl
    import termios

    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    fcntl.ioctl(0, termios.TIOCNOTTY)
    return True


def main(address, *argv):
    env = posix.environ
    posix.umask(umask := posix.umask(0))
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    differs = any(
        env[name] not in AS_IN_SERVER for name in env if name.startswith(READ_AT_START_UP)
    )
    if differs or server.connect_ex(address):
        posix.execv(argv[0], argv)

    terminal = give_up_terminal()
    numbers = [getattr(signal, f"SIG{name}") for name in FORWARDED]
    signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    files = (0, 1, 2, posix.open(".", posix.O_PATH))
    rights = b"".join(file.to_bytes(4, sys.byteorder) for file in files)
    request = marshal.dumps((argv, env, umask, terminal))
    server.sendmsg([request], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
    for number in numbers:
        signal.signal(number, lambda number, _: server.send(bytes([number])))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)

    status = int(server.recv(16))
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        posix.kill(posix.getpid(), -status)
    posix._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
