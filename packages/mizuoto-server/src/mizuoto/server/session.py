"""One WebSocket's conversation. It is read all the time, so that a client that leaves is noticed at once."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.websockets import WebSocket, WebSocketDisconnect

from mizuoto.server.bodies import SessionBody, checked
from mizuoto.server.errors import ApiError, as_api_error
from mizuoto.server.inbox import Inbox, Utterance
from mizuoto.server.sentences import Message, Sentences
from mizuoto.server.services import services_of
from mizuoto.server.speaker import Order
from mizuoto.server.work import Work


class Session:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._services = services_of(socket)
        self._inbox = Inbox(self._services.config)
        self._is_busy = False
        self._config = SessionBody()
        self._order: Order | None = None
        self._spoken = 0
        self._active_at = time.monotonic()

    async def run(self) -> None:
        tasks = [asyncio.create_task(part()) for part in (self._listen, self._answer, self._watch)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await self._close(next(filter(None, (task.exception() for task in done)), None))

    async def _listen(self) -> None:
        while (received := await self._socket.receive())["type"] != "websocket.disconnect":
            self._active_at = time.monotonic()
            if mistake := self._inbox.put(received.get("text") or received.get("bytes") or ""):
                await self._send(_error_message(mistake))

    async def _answer(self) -> None:
        while (item := await self._inbox.waiting.get()) is not None:
            self._is_busy = True
            if isinstance(item, Utterance):
                await self._speak(item)
            else:
                await self._configure(item.message)
            self._inbox.answered(item)
            self._is_busy, self._active_at = False, time.monotonic()

    async def _configure(self, message: dict[str, Any]) -> None:
        # sglang-omni's clients nest the fields and wait for an answer. vllm-omni's do neither.
        is_nested = isinstance(message.get("session"), dict)
        self._config = config = checked(SessionBody, message["session"] if is_nested else message)
        self._order = await self._services.queue.run(self._tried_order)
        if is_nested:
            await self._send({"type": "session.configured", "response_format": config.response_format})

    def _tried_order(self, work: Work) -> Order:
        order = self._services.speaker.order(self._config)
        self._services.speaker.stream(iter(()), order.options, work.cancel).close()
        return order

    async def _speak(self, utterance: Utterance) -> None:
        if self._order is None:
            raise ApiError("The first message must be session.config.", param="type")
        try:
            summary = await self._services.queue.run(partial(self._spoken_by, utterance, self._order))
        finally:
            utterance.pieces.put(None)  # core's thread may be waiting for more
        await self._send({"type": "session.done", "utterance_index": self._spoken, **summary})
        self._spoken += 1

    def _spoken_by(self, utterance: Utterance, order: Order, work: Work) -> dict[str, Any]:
        sentences = Sentences(self._config, self._spoken, partial(work.deliver, self._send))
        options = order.options | {"on_progress": sentences.on_progress}
        with self._services.speaker.stream(iter(utterance.pieces.get, None), options, work.cancel) as stream:
            count = sentences.speak(stream) if utterance.size else 0
        if stream.takes:  # the model made this voice up, and would make up another for the next text
            kept = {"reference": stream.takes, "voice": None, "attributes": None, "instruction": None}
            self._order = replace(order, options=order.options | kept)
        return {
            "total_sentences": count,
            "model": stream.origin.model,
            "seed": stream.seed,
            "notices": stream.notices,
            "warnings": [*order.warnings, *stream.warnings],
        }

    async def _watch(self) -> None:
        patience = self._services.config.idle_seconds
        while True:
            await asyncio.sleep(patience / 10)
            is_the_clients_turn = self._inbox.waiting.empty() and (self._inbox.arriving or not self._is_busy)
            if is_the_clients_turn and time.monotonic() - self._active_at > patience:
                if self._inbox.arriving:
                    raise ApiError(f"No text and no input.done came for {patience:g} s.", code="timeout")
                return

    async def _send(self, message: Message) -> None:
        try:
            if isinstance(message, bytes):
                await self._socket.send_bytes(message)
            else:
                await self._socket.send_text(json.dumps(message))
        except (WebSocketDisconnect, RuntimeError):  # the second, if the socket was already closed
            raise ClientDisconnect from None
        self._active_at = time.monotonic()

    async def _close(self, failure: BaseException | None) -> None:
        error = as_api_error(failure) if failure else None
        code = 1000 if error is None else 1013 if error.status in (429, 503) else 1011 if error.status >= 500 else 1008
        with suppress(TimeoutError, ClientDisconnect, WebSocketDisconnect, RuntimeError):
            async with asyncio.timeout(self._services.config.stall_seconds):
                if error:
                    await self._send(_error_message(error))
                await self._socket.close(code)


def _error_message(error: ApiError) -> dict[str, Any]:
    return {"type": "error", "message": str(error), "error": error.details}
