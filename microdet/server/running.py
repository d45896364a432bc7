"""Listens and serves until Ctrl-C or SIGTERM."""

import asyncio
import logging
import signal
import socket
from contextlib import closing, suppress

import cv2
import uvicorn

from microdet.errors import ConfigError
from microdet.server.app import create_app
from microdet.server.cell import Cell
from microdet.server.settings import Settings
from microdet.server.teacher import Teacher

MAX_CONNECTIONS = 1000
_SEND_BUFFER_BYTES = 32_768
"""The kernel would let megabytes of old results wait for a client that has stopped reading."""

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    # uvicorn raises the signal again once it has shut down, which would end the process before the camera closes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cv2.setNumThreads(1)  # A frame's small steps would wait for a worker whose core the network has.
    with suppress(KeyboardInterrupt), _listen(settings) as listener, closing(Cell(settings)) as cell:
        _Server(cell).run([listener])
    log.info("stopped")


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:
        raise ConfigError(f"cannot listen on {settings.host} port {settings.port}: {error}") from error
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, cell: Cell) -> None:
        self._teacher = Teacher(cell) if cell.settings.workspace else None
        config = uvicorn.Config(
            create_app(cell, self._teacher),
            lifespan="off",
            log_config=None,
            log_level="warning",  # At "info" it would log the stream's address, which may hold the token.
            access_log=False,
            limit_concurrency=MAX_CONNECTIONS,
            ws_max_size=1024,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._cell = cell

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        assert sockets
        cell, (host, port, *_) = self._cell, sockets[0].getsockname()
        cell.start()
        if self._teacher:
            self._teacher.start()
        await super().startup(sockets)
        network, address = cell.detector.network, f"[{host}]" if ":" in host else host
        log.info("camera %s, model %s on %s", cell.camera.name, network.manifest.name, network.provider)
        log.info("serving on http://%s:%d", address, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._teacher:
            self._teacher.stop()
        self._cell.dismiss_clients()
        await super().shutdown(sockets)
        await asyncio.to_thread(self._cell.live.stop)
