"""What engines raise. Core turns these into its own exceptions."""

from collections.abc import Mapping
from typing import Any

from mizuoto.core import codes


class EngineError(Exception):
    """A failure that the user can understand. `detail["hint"]` holds the command that mends it."""

    def __init__(self, message: str, detail: Mapping[str, Any] | None = None, code: str = codes.ENGINE_FAILED) -> None:
        super().__init__(message)
        self.message = message
        self.detail = dict(detail or {})
        self.code = code


class Unsupported(EngineError):
    """The model cannot do what was asked."""

    def __init__(self, message: str, detail: Mapping[str, Any] | None = None) -> None:
        super().__init__(message, detail, codes.CAPABILITY_NOT_SUPPORTED)


class Cancelled(EngineError):
    """Raised by `RequestContext.check_cancel`. Let it pass."""

    def __init__(self, message: str = "The request was cancelled.") -> None:
        super().__init__(message, code=codes.CANCELLED)
