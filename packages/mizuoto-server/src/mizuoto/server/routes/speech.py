"""OpenAI's speech route."""

from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from mizuoto.server.bodies import SpeechBody, checked, documented, json_object
from mizuoto.server.errors import ApiError
from mizuoto.server.reply import Reply
from mizuoto.server.services import services_of
from mizuoto.server.work import Work

router = APIRouter()


@router.post("/v1/audio/speech", openapi_extra=documented(SpeechBody), response_class=Response)
async def create_speech(request: Request) -> Response:
    """Speak a text, and send the audio as it is made."""
    return _SpeechResponse(request, await request.body())


class _SpeechResponse(Response):
    def __init__(self, request: Request, data: bytes) -> None:
        super().__init__()
        self._request = request
        self._services = services_of(request)
        self._data = data

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        reply = await self._services.queue.run(partial(self._speak, send), gone)
        for message in reply.ending:
            await send(message)

    def _speak(self, send: Send, work: Work) -> Reply:
        speaker, config = self._services.speaker, self._services.config
        body = checked(SpeechBody, json_object(self._data))
        if len(body.input) > config.max_input_chars:
            message = f"'input' has {len(body.input):,} characters. The limit is {config.max_input_chars:,}."
            raise ApiError(message, code="string_above_max_length", param="input")
        order = speaker.order(body)
        with speaker.stream(body.input, order.options | {"raw": body.raw}, work.cancel) as stream:
            reply = Reply(stream, body.response_format, order.warnings, partial(work.deliver, send))
            if body.stream_format == "sse":
                reply.as_events(len(body.input))
            elif _gains_from_a_stream(self._request) if body.stream is None else body.stream:
                reply.as_stream()
            else:
                reply.as_file(config.max_finished_bytes)
        return reply


def _gains_from_a_stream(request: Request) -> bool:
    # HTTP/1.0 has no chunks, so there a stream that broke would look whole.
    if request.scope["http_version"] == "1.0":
        return False
    # Unless told to stream, OpenAI's Python client reads to the end before it returns, and a file has its length.
    headers = request.headers
    return headers.get("x-stainless-lang") != "python" or headers.get("x-stainless-raw-response") == "stream"
