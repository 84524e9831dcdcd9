"""Downloads of models. They run in the background, since they outlast requests and pages."""

import threading
from dataclasses import dataclass, field
from typing import Any

from mizuoto.core import Mizuoto, ModelInfo, Progress
from mizuoto.server.errors import as_api_error, stop_if_set


@dataclass
class _Download:
    status: str = "downloading"
    progress: Progress | None = None
    error: dict[str, Any] | None = None
    cancel: threading.Event = field(default_factory=threading.Event)

    def report(self, progress: Progress) -> None:
        stop_if_set(self.cancel)
        self.progress = progress


class Downloads:
    def __init__(self, tts: Mizuoto) -> None:
        self._tts = tts
        self._unfinished: dict[str, _Download] = {}
        self._lock = threading.Lock()

    def start(self, model: str) -> None:
        with self._lock:
            earlier = self._unfinished.get(model)
            if not (earlier and earlier.status == "downloading"):
                self._unfinished[model] = download = _Download()
                threading.Thread(target=self._run, args=[model, download], name="mizuoto:download", daemon=True).start()

    def cancel(self, model: str | None = None) -> None:
        """What has arrived is kept, and the next download resumes from it."""
        with self._lock:
            for name in [name for name in self._unfinished if model in (None, name)]:
                self._unfinished.pop(name).cancel.set()

    def state(self, model: ModelInfo) -> dict[str, Any]:
        download = self._unfinished.get(model.id)
        if download is None or (download.status == "failed" and model.installed):
            # A download may have ended since `model` was read.
            download = _Download("installed" if model.installed or self._tts.models.get(model.id).installed else "none")
        progress = download.progress or Progress(download.status)
        return {"status": download.status, "done": progress.done, "total": progress.total, "error": download.error}

    def _run(self, model: str, download: _Download) -> None:
        try:
            self._tts.models.download(model, on_progress=download.report)
        except Exception as error:
            download.error, download.status = as_api_error(error).details, "failed"
            return
        with self._lock:
            if self._unfinished.get(model) is download:
                del self._unfinished[model]
