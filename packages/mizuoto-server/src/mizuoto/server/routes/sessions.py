"""The WebSocket on which text goes in piece by piece."""

from fastapi import APIRouter, WebSocket

from mizuoto.server.guard import KEY_PROTOCOL
from mizuoto.server.session import Session

router = APIRouter()


@router.websocket("/v1/audio/speech/stream")
async def speech_session(socket: WebSocket) -> None:
    await socket.accept(KEY_PROTOCOL if KEY_PROTOCOL in socket.scope.get("subprotocols", ()) else None)
    await Session(socket).run()
