"""Relays TCP with a delay each way, since not every kernel has netem.

slow_relay.py SECONDS PORT=ADDRESS...    from a loopback port to port 22 of an address
"""

import asyncio
import contextlib
import sys
from functools import partial


async def pass_on(reader, writer, delay):
    queue, loop = asyncio.Queue(), asyncio.get_running_loop()

    async def deliver():
        with contextlib.closing(writer):
            while (piece := await queue.get())[1]:
                await asyncio.sleep(piece[0] - loop.time())
                writer.write(piece[1])

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            queue.put_nowait((loop.time() + delay, data))
    queue.put_nowait((0, b""))
    await delivering


async def relay(address, delay, near_reader, near_writer):
    with contextlib.closing(near_writer), contextlib.suppress(OSError):
        far_reader, far_writer = await asyncio.open_connection(address, 22)
        await asyncio.gather(
            pass_on(near_reader, far_writer, delay), pass_on(far_reader, near_writer, delay)
        )


async def main(delay, *routes):
    for port, address in (route.split("=") for route in routes):
        await asyncio.start_server(partial(relay, address, float(delay)), "127.0.0.1", int(port))
    print("listening", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
