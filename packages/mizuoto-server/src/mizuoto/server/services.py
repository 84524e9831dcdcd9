"""What the routes of one app share."""

from starlette.requests import HTTPConnection

from mizuoto.core import Mizuoto
from mizuoto.server.config import ServerConfig
from mizuoto.server.downloads import Downloads
from mizuoto.server.speaker import Speaker
from mizuoto.server.work import WorkQueue


class Services:
    def __init__(self, tts: Mizuoto, config: ServerConfig) -> None:
        self.tts = tts
        self.config = config
        self.speaker = Speaker(tts, config)
        self.downloads = Downloads(tts)
        self.queue = WorkQueue(config.max_requests, config.stall_seconds)

    def stop(self) -> None:
        self.queue.end_all()
        self.downloads.cancel()


def services_of(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services
