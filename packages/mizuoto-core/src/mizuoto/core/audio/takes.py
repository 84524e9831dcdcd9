"""Speech that a model made, kept so that its voice can speak again."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Take:
    """Pass it as `reference`. The model that made it accepts it at any length."""

    #: A WAV file.
    audio: bytes = field(repr=False)
    transcript: str
    model: str
