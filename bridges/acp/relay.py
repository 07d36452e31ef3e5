"""Connects standard input and output to a Unix socket: `python -I -S relay.py SOCKET`."""

import os
import socket
import sys
import threading


def _send_input(link: socket.socket) -> None:
    while data := os.read(0, 1 << 16):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(sys.argv[1])
        threading.Thread(target=_send_input, args=[link], daemon=True).start()
        while data := link.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
