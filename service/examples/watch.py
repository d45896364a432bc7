"""Prints a line for each live result.

python watch.py [URL]
"""

import asyncio
import os
import sys
from collections import Counter

from microdet.client import AsyncClient


async def watch(url: str) -> None:
    async with AsyncClient(url, token=os.environ.get("MICRODET_TOKEN")) as eyes:
        async for result in eyes.stream(pickable=True):
            if result.frame and result.parts is not None:
                counts = dict(Counter(part.label for part in result.parts))
                print(f"frame {result.frame.id}, {result.frame.age_ms} ms old: {counts}", flush=True)
            else:
                print(f"{result.status}: {result.error}", flush=True)


if __name__ == "__main__":
    asyncio.run(watch(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"))
