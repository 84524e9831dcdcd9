"""The bounded queue. Each request in it has a thread of its own, so that none waits for another's client."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

from mizuoto.core import codes
from mizuoto.server.errors import ApiError

T = TypeVar("T")
M = TypeVar("M")


class Work:
    """One request's place in the queue."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._sending: asyncio.Task[Any] | None = None
        #: For core, which then stops within a step.
        self.cancel = threading.Event()
        self.stalled_since: float | None = None
        self.ending: asyncio.Future[Exception] = self._loop.create_future()

    def deliver(self, send: Callable[[M], Awaitable[None]], *messages: M) -> None:
        """From the request's thread: send, and wait until the connection has room for more."""

        async def send_all() -> None:
            if self.cancel.is_set():
                raise ClientDisconnect
            self._sending, self.stalled_since = asyncio.current_task(), time.monotonic()
            for message in messages:
                await send(message)
            self._sending = self.stalled_since = None

        if self.cancel.is_set():
            raise ClientDisconnect
        asyncio.run_coroutine_threadsafe(send_all(), self._loop).result()

    def end(self, reason: Exception) -> None:
        if not self.ending.done():
            self.ending.set_result(reason)

    def close(self) -> None:
        self.cancel.set()
        if self._sending:
            self._sending.cancel()


class WorkQueue:
    """Used from the event loop only."""

    def __init__(self, size: int, stall_seconds: float) -> None:
        self._size = size
        self._stall_seconds = stall_seconds
        self._works: set[Work] = set()

    def __len__(self) -> int:
        return len(self._works)

    async def run(self, job: Callable[[Work], T], gone: Callable[[], Coroutine[Any, Any, None]] | None = None) -> T:
        """Do a job, unless the queue is full. It is stopped when `gone` returns, or when it loses its place."""
        self._make_room()
        work = Work()
        result = _on_a_thread(lambda: job(work))
        self._works.add(work)
        watch = asyncio.create_task(gone()) if gone else asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([result, watch, work.ending], return_when=asyncio.FIRST_COMPLETED)
            if result.done():
                return result.result()
            raise work.ending.result() if work.ending.done() else ClientDisconnect()
        finally:
            self._works.discard(work)
            work.close()
            result.cancel()
            watch.cancel()

    def end_all(self) -> None:
        for work in self._works:
            work.end(ApiError("The server is shutting down.", status=503, code=codes.CANCELLED))

    def _make_room(self) -> None:
        if len(self._works) < self._size:
            return
        now = time.monotonic()
        laggard = min(self._works, key=lambda work: work.stalled_since or now)
        if laggard.stalled_since is None or now - laggard.stalled_since < self._stall_seconds:
            message = f"The server is busy with its limit of {self._size} requests. Try again shortly."
            raise ApiError(message, status=429, code="queue_full")
        self._works.discard(laggard)
        laggard.end(ApiError("The client stopped reading, and lost its place.", status=429, code="queue_full"))


def _on_a_thread(job: Callable[[], T]) -> asyncio.Future[T]:
    """Not a pool's thread: the process waits for those as it ends, and one may be stuck on a hub that is silent."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="mizuoto:request", daemon=True).start()
    return asyncio.wrap_future(future)
