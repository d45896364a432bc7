"""The service's memory under many stream clients, some of which never read, while the scene keeps changing.

    python -m benchmarks.soak [--minutes 30] [--clients 50] [--stalled 5] [--frames-per-s 60]

The service drops a client that no longer answers pings, so each stalled one connects again every minute.
"""

import argparse
import asyncio
import time
from itertools import count

import numpy as np
import psutil
from websockets.asyncio.client import connect

from tests.server.launch import Service, serving


async def read(uri: str, counts: list[int], index: int) -> None:
    async with connect(uri, proxy=None) as socket:
        while await socket.recv(decode=False):
            counts[index] += 1


async def stall(uri: str) -> None:
    while True:
        async with connect(uri, proxy=None, ping_interval=None, close_timeout=0) as socket:
            socket.transport.pause_reading()
            await asyncio.sleep(60)


def stir(service: Service, step: int) -> None:
    if step % 10 == 0:
        service.sim("scatter", seed=step)
        service.set_zoom(("1x", "2x", "1x", "4x")[step // 10 % 4])
    service.sim("stage", position_um=(400 * (step % 2), 0), duration_s=1)


async def soak(service: Service, options: argparse.Namespace) -> None:
    uri, counts = f"ws{service.url[4:]}/v1/stream", [0] * (options.clients - options.stalled)
    process, megabytes, seconds = psutil.Process(service.process.pid), [], options.minutes * 60
    async with asyncio.TaskGroup() as group:
        clients = [group.create_task(read(uri, counts, index)) for index in range(len(counts))]
        clients += [group.create_task(stall(uri)) for _ in range(options.stalled)]
        end, steps = time.monotonic() + seconds, count(1)
        while time.monotonic() < end:
            await asyncio.to_thread(stir, service, next(steps))
            await asyncio.sleep(3)
            megabytes.append(process.memory_info().rss / 1e6)
        for client in clients:
            client.cancel()
    tenths = (f"{part.max():.0f}" for part in np.array_split(np.array(megabytes), min(10, len(megabytes))))
    print(f"most resident MB in each tenth of the run: {', '.join(tenths)}")
    print(
        f"results/s of the slowest and the fastest reader: {min(counts) / seconds:.1f}, {max(counts) / seconds:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--stalled", type=int, default=5)
    parser.add_argument("--frames-per-s", type=float, default=60)
    options = parser.parse_args()
    with serving(
        "--camera", "sim", "--model", "compact", sim={"frames_per_s": options.frames_per_s}
    ) as service:
        asyncio.run(soak(service, options))


if __name__ == "__main__":
    main()
