"""Reference clips as codes, and the voice cache that holds them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import Tensor

from mizuoto.core import codes
from mizuoto.core.inference import EngineError, Reference, RequestContext
from mizuoto.nn import dac
from mizuoto.nn.dsp import resample
from mizuoto_fishspeech.codec import FRAME_STEP, Codec
from mizuoto_fishspeech.config import CodecConfig

#: Frames that are encoded at once, so that a long clip needs no more memory than a short one.
ENCODE_BLOCK = 8 * FRAME_STEP


def encode_references(references: Sequence[Reference], codec: Codec, ctx: RequestContext) -> Tensor:
    """All the clips' codes end to end, on the CPU."""
    pieces = []
    for reference in references:
        state: dac.State = {}
        samples = _read_clip(reference.audio, codec.config.sample_rate)
        for block in samples.split(ENCODE_BLOCK * codec.config.frame_samples):
            ctx.check_cancel()
            pieces.append(codec.encode_piece(block.to(codec.device), state))
    return torch.cat(pieces, dim=1).cpu()


def _read_clip(path: Path, sample_rate: int) -> Tensor:
    hint = {"hint": "Give a recording of a few seconds of speech."}
    try:
        channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except (OSError, soundfile.SoundFileError) as error:
        raise EngineError(f"The reference {path} cannot be read: {error}", hint, codes.REFERENCE_INVALID) from error
    if not len(channels):
        raise EngineError(f"The reference {path} is empty.", hint, codes.REFERENCE_INVALID)
    return resample(torch.from_numpy(channels).mean(1), rate, sample_rate)


def save_codes(frames: Tensor, path: Path) -> None:
    np.save(path, frames.numpy().astype(np.int32))


def load_codes(path: Path, config: CodecConfig) -> Tensor | None:
    """What `save_codes` wrote, or None if the file is gone or damaged: the clips can be encoded again."""
    try:
        with path.open("rb") as file:
            frames = np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError, EOFError):
        return None
    if frames.dtype != np.int32 or frames.ndim != 2 or len(frames) != 1 + config.n_codebooks or not frames.size:
        return None
    if frames.min() < 0 or frames[0].max() >= config.semantic_codebook_size or frames[1:].max() >= config.codebook_size:
        return None
    return torch.from_numpy(frames).long()
