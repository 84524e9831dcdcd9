"""Mizuoto over HTTP and WebSocket, with a web page."""

from mizuoto.server.app import create_app
from mizuoto.server.config import ServerConfig

__all__ = ["ServerConfig", "create_app"]
