"""Speech that a model made, kept so that its voice can speak again."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Take:
    """Pass it as `reference`. The model that made it accepts it at any length."""

    #: A WAV file.
    audio: bytes = field(repr=False)
    transcript: str
    model: str
    #: The speed that it was spoken at. A request of the same speed keeps the take's pace, and does not apply it twice.
    speed: float | None = None
