"""The newest value for any number of readers. Only for the event loop's thread."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from microdet.errors import CameraError

T = TypeVar("T")


class Feed(Generic[T]):
    """Nothing is queued, so a slow reader costs no memory and never falls behind."""

    def __init__(self) -> None:
        self.latest: T | None = None
        self.published = 0
        self._news = asyncio.Event()
        self._closed = False

    def publish(self, value: T) -> None:
        self.latest = value
        self.published += 1
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def first(self, suits: Callable[[T], bool]) -> T:
        """The latest value as soon as that suits."""
        while not self._closed:
            if self.latest is not None and suits(self.latest):
                return self.latest
            await self._news.wait()
        raise CameraError("the service is stopping")

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
