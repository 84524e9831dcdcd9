"""A clip to clone, as the codes and words that go before the text to speak."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soundfile
import torch
from torch import Tensor

from mizuoto.core import codes
from mizuoto.engines.omnivoice.codec import Codec
from mizuoto.engines.omnivoice.finishing import MODEL_RMS, SHORTEST_FADE_SECONDS, faded
from mizuoto.engines.omnivoice.silence import Samples, shorten_silences
from mizuoto.engines.omnivoice.text import with_full_stop
from mizuoto.nn.dsp import resample
from mizuoto.runtime.engine import EngineError, Reference

_FORMAT_VERSION = 1
#: A clip ends abruptly if its last frames are within 20 dB of its own level.
_ENDING_FRAMES, _ENDING_LEVEL = 3, 0.1
#: The silence that is kept after a reference's speech, or added if it has none.
_TAIL_MS = 200


@dataclass(frozen=True)
class VoicePrompt:
    #: (codebooks, frames)
    codes: Tensor
    transcript: str
    #: The clip's level before it was raised.
    rms: float

    def save(self, path: Path) -> None:
        """Write the file that upstream's `VoiceClonePrompt.load` reads."""
        stored = {
            "format_version": _FORMAT_VERSION,
            "ref_audio_tokens": self.codes.cpu().clone(),
            "ref_text": self.transcript,
            "ref_rms": self.rms,
        }
        unfinished = path.with_name(f"{path.name}.part")
        with unfinished.open("wb") as file:
            torch.save(stored, file)
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path, codec: Codec) -> Self | None:
        """The stored prompt, or None if the file is not one that this codec could have made."""
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            prompt = cls(stored["ref_audio_tokens"].long(), stored["ref_text"], float(stored["ref_rms"]))
            fits = (
                stored["format_version"] == _FORMAT_VERSION
                and isinstance(prompt.transcript, str)
                and math.isfinite(prompt.rms)
                and prompt.codes.shape[:-1] == (codec.codebooks,)
                and 0 <= prompt.codes.min() <= prompt.codes.max() < codec.codebook_size
            )
        except Exception:  # a damaged pickle can raise anything, and the clip can always be encoded again
            return None
        return prompt if fits else None


class Clip:
    """A reference, made ready for the codec."""

    def __init__(self, reference: Reference, codec: Codec, *, preprocess: bool) -> None:
        self._codec = codec
        samples = _read(reference.audio, codec.sample_rate)
        self._rms = _rms(samples)
        if 0 < self._rms < MODEL_RMS:
            samples = samples * MODEL_RMS / self._rms
        if preprocess:
            samples = shorten_silences(samples, codec.sample_rate, pause_ms=200, lead_ms=100, tail_ms=_TAIL_MS)
        if len(samples) < codec.hop:
            raise _unusable("The reference clip holds nothing but silence.")
        self._samples = samples
        self._transcript = with_full_stop(reference.transcript) if preprocess else reference.transcript
        #: The model would carry on from the middle of a sound, and cutting to whole frames would lose speech.
        self.ends_abruptly = preprocess and (
            _rms(samples[-_ENDING_FRAMES * codec.hop :]) > _ENDING_LEVEL * _rms(samples)
        )

    def as_upstream(self) -> Samples:
        """Cut down to whole frames."""
        return self._samples[: len(self._samples) // self._codec.hop * self._codec.hop]

    def ending_in_silence(self) -> Samples:
        if not self.ends_abruptly:
            return self.as_upstream()
        rate = self._codec.sample_rate
        silence = _TAIL_MS * rate // 1000
        silence += -(len(self._samples) + silence) % self._codec.hop
        return np.pad(faded(self._samples, 0, int(SHORTEST_FADE_SECONDS * rate)), (0, silence))

    @torch.inference_mode()
    def encode(self, samples: Samples, device: torch.device) -> VoicePrompt:
        encoded = self._codec.encode(torch.from_numpy(samples).to(device)[None])[0]
        return VoicePrompt(encoded, self._transcript, self._rms)


def _read(path: Path, rate: int) -> Samples:
    try:
        channels, stored_rate = soundfile.read(path, dtype="float32", always_2d=True)
    except (OSError, soundfile.SoundFileError) as error:
        raise _unusable(f"The reference clip {path} cannot be read: {error}") from error
    return resample(torch.from_numpy(channels.mean(axis=1)), stored_rate, rate).numpy()


def _rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(samples**2))) if len(samples) else 0.0


def _unusable(message: str) -> EngineError:
    return EngineError(message, {"hint": "Use a recording of 3 to 10 seconds of speech."}, codes.REFERENCE_INVALID)
