import contextlib
import socket


@contextlib.contextmanager
def reserved_port():
    """A loopback port that refuses connections, and that the system gives to nobody else.

    A server that sets SO_REUSEADDR can still listen on it.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
