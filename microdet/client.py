"""A client for controllers, sync and async. It imports neither numpy nor the networks."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Generic, Literal, Self, TypedDict, TypeVar, Unpack

import httpx
from websockets.asyncio.client import connect as connect_async
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from microdet.errors import MicrodetError
from microdet.result import MAX_TIMEOUT_S, PULL_AGAIN, Result

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

_RETRY_S = 0.25
_GRACE_S = 5.0
"""Beyond the service's own timeout, so that its answer, which names the cause, comes first."""


class ServiceError(MicrodetError):
    """The service refused, has no result, or cannot be reached. Then `status_code` is None."""

    def __init__(self, cause: str, status_code: int | None = None) -> None:
        super().__init__(cause)
        self.status_code = status_code


class StaleResultError(ServiceError):
    """The result is older than `max_age_s`."""


class Filter(TypedDict, total=False):
    label: str | Sequence[str]
    pickable: bool
    region_px: Sequence[float]
    region_um: Sequence[float]
    order: Literal["id", "pick"]


class _Protocol(Generic[Http]):
    """All that does not wait."""

    _new_http: type[Http]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        token: str | None = None,
        max_age_s: float = 1,
        timeout_s: float = 30,
    ) -> None:
        self.url, self.max_age_s, self.timeout_s = url.rstrip("/"), max_age_s, timeout_s
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        # A proxy from the environment is meant for the internet, and would see the token.
        self._http: Http = self._new_http(
            base_url=self.url, headers=self._headers, timeout=timeout_s + _GRACE_S, trust_env=False
        )

    def _parts_query(self, fresh: bool, settle: bool, only: Filter) -> dict[str, Any]:
        return _query(only, fresh=fresh, settle=settle, timeout_s=min(self.timeout_s, MAX_TIMEOUT_S))

    def _stream_options(self, only: Filter) -> dict[str, Any]:
        uri = f"ws{self.url.removeprefix('http')}/v1/stream?{httpx.QueryParams(_query(only, pull=True))}"
        return {"uri": uri, "additional_headers": self._headers, "max_size": None, "proxy": None}

    def _young(self, result: Result, waited_s: float = 0) -> Result:
        age_s = (result.frame.age_ms or 0) / 1000 + waited_s if result.frame else 0
        if age_s > self.max_age_s:
            raise StaleResultError(f"the result is up to {age_s:.3f} s old; max_age_s is {self.max_age_s:g}")
        return result

    def _pull_after(self, pull: str, error: StaleResultError, deadline: float) -> str:
        """The wait for a rare frame cannot be told from a delay on the way, so the result is asked for again."""
        if time.monotonic() >= deadline:
            raise error
        return "" if pull else PULL_AGAIN

    def _pause_s(self, error: Exception, deadline: float) -> float:
        """How long to wait before trying again. Raises if that is of no use."""
        if isinstance(error, InvalidStatus):
            response = httpx.Response(error.response.status_code, content=bytes(error.response.body))
            raise _refusal(response) from error
        if time.monotonic() < deadline:
            return _RETRY_S
        raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> ServiceError:
        return ServiceError(f"no answer from {self.url}: {str(error) or type(error).__name__}")


class Client(_Protocol[httpx.Client]):
    """Waits up to `timeout_s` for a service that is starting or restarting. Faults are `ServiceError`."""

    _new_http = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def parts(self, *, fresh: bool = True, settle: bool = False, **only: Unpack[Filter]) -> Result:
        """From a frame exposed after this call. Its status is `ok`."""
        query = self._parts_query(fresh, settle, only)
        return self._young(Result.model_validate(self.request("GET", "/v1/parts", params=query)))

    def stream(self, **only: Unpack[Filter]) -> Iterator[Result]:
        """The newest result each time that one is taken, however long that is after the last.

        Results of any status come through, so a lost camera shows as `no_camera`.
        """
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                with connect(**self._stream_options(only)) as socket:
                    pull = ""
                    while True:
                        asked = time.monotonic()
                        socket.send(pull)
                        result = Result.model_validate_json(socket.recv(self.timeout_s))
                        try:
                            yield self._young(result, time.monotonic() - asked)
                            pull, deadline = "", time.monotonic() + self.timeout_s
                        except StaleResultError as error:
                            pull = self._pull_after(pull, error, deadline)
            except (OSError, WebSocketException) as error:
                time.sleep(self._pause_s(error, deadline))

    def detect(self, image: bytes, *, zoom: str | None = None, um_per_px: float | None = None) -> Result:
        """`image` is the content of a PNG, JPEG, TIFF or BMP file."""
        query = _query({}, zoom=zoom, um_per_px=um_per_px)
        return Result.model_validate(self.request("POST", "/v1/detect", content=image, params=query))

    def set_zoom(self, zoom: str, *, uncalibrated: bool = False) -> None:
        self.request("PUT", "/v1/zoom", {"zoom": zoom, "uncalibrated": uncalibrated})

    def report_stage(self, position_um: tuple[float, float] | None) -> None:
        self.request("PUT", "/v1/stage", {"position_um": position_um})

    def request(self, method: str, path: str, json: object = None, **options: Any) -> Any:
        """Any endpoint: its JSON, or else its bytes. `options` are those of `httpx.request`."""
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                return _answer(self._http.request(method, path, json=json, **options))
            except httpx.TransportError as error:
                time.sleep(self._pause_s(error, deadline if _may_repeat(method, error) else 0))


class AsyncClient(_Protocol[httpx.AsyncClient]):
    """As `Client`, for asyncio."""

    _new_http = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def parts(self, *, fresh: bool = True, settle: bool = False, **only: Unpack[Filter]) -> Result:
        query = self._parts_query(fresh, settle, only)
        return self._young(Result.model_validate(await self.request("GET", "/v1/parts", params=query)))

    async def stream(self, **only: Unpack[Filter]) -> AsyncIterator[Result]:
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                async with connect_async(**self._stream_options(only)) as socket:
                    pull = ""
                    while True:
                        asked = time.monotonic()
                        await socket.send(pull)
                        result = Result.model_validate_json(
                            await asyncio.wait_for(socket.recv(), self.timeout_s)
                        )
                        try:
                            yield self._young(result, time.monotonic() - asked)
                            pull, deadline = "", time.monotonic() + self.timeout_s
                        except StaleResultError as error:
                            pull = self._pull_after(pull, error, deadline)
            except (OSError, WebSocketException) as error:
                await asyncio.sleep(self._pause_s(error, deadline))

    async def detect(
        self, image: bytes, *, zoom: str | None = None, um_per_px: float | None = None
    ) -> Result:
        query = _query({}, zoom=zoom, um_per_px=um_per_px)
        return Result.model_validate(await self.request("POST", "/v1/detect", content=image, params=query))

    async def set_zoom(self, zoom: str, *, uncalibrated: bool = False) -> None:
        await self.request("PUT", "/v1/zoom", {"zoom": zoom, "uncalibrated": uncalibrated})

    async def report_stage(self, position_um: tuple[float, float] | None) -> None:
        await self.request("PUT", "/v1/stage", {"position_um": position_um})

    async def request(self, method: str, path: str, json: object = None, **options: Any) -> Any:
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                return _answer(await self._http.request(method, path, json=json, **options))
            except httpx.TransportError as error:
                await asyncio.sleep(self._pause_s(error, deadline if _may_repeat(method, error) else 0))


def _query(only: Filter, **more: object) -> dict[str, Any]:
    if only.get("label") in ([], ()):
        raise ServiceError("label is empty; leave it out to get every class")
    given: dict[str, Any] = {name: value for name, value in {**only, **more}.items() if value is not None}
    return given | {name: ",".join(map(str, given[name])) for name in given if name.startswith("region_")}


def _may_repeat(method: str, error: httpx.TransportError) -> bool:
    """A POST that may have arrived is never sent twice."""
    if isinstance(error, httpx.UnsupportedProtocol):
        return False
    return method.upper() != "POST" or isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)


def _answer(response: httpx.Response) -> Any:
    if not response.is_success:
        raise _refusal(response)
    is_json = response.content and "json" in response.headers.get("content-type", "")
    return response.json() if is_json else response.content


def _refusal(response: httpx.Response) -> ServiceError:
    try:
        body = response.json()
        return ServiceError(body.get("detail") or body["error"], response.status_code)
    except (ValueError, KeyError, AttributeError):
        return ServiceError(f"HTTP {response.status_code} {response.reason_phrase}", response.status_code)
