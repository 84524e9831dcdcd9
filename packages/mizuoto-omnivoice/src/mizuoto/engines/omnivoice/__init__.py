"""OmniVoice: voice cloning and voice design, in plain torch."""

from mizuoto.engines.omnivoice.engine import OmniVoiceEngine
from mizuoto.engines.omnivoice.style import instruct_from

__all__ = ["OmniVoiceEngine", "instruct_from"]
