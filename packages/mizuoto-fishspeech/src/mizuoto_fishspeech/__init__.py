"""Fish Speech S2 as a Mizuoto engine. Built with Fish Audio."""

from mizuoto_fishspeech.engine import FishSpeechEngine
from mizuoto_fishspeech.version import __version__

__all__ = ["FishSpeechEngine", "__version__"]
