"""Mizuoto over HTTP and WebSocket, with a web page."""
