"""How many words whisper-base gets wrong in synthetic speech."""

import re
from collections.abc import Sequence

import jiwer
import numpy as np
import soxr
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.utils import logging

_MODEL, _RATE, _BATCH = "openai/whisper-base", 16000, 8


def word_error_rate(texts: Sequence[str], takes: Sequence[tuple[NDArray[np.float32], int]]) -> float:
    """Over all the texts together. Only case and punctuation are forgiven."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    processor = WhisperProcessor.from_pretrained(_MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(_MODEL)
    clips = [soxr.resample(samples, rate, _RATE) for samples, rate in takes]
    heard: list[str] = []
    for start in range(0, len(clips), _BATCH):
        inputs = processor(clips[start : start + _BATCH], sampling_rate=_RATE, return_tensors="pt")
        tokens = model.generate(inputs.input_features, language="en", task="transcribe", max_new_tokens=64)
        heard += processor.batch_decode(tokens, skip_special_tokens=True)
    return float(jiwer.wer(list(map(_words, texts)), list(map(_words, heard))))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower()))
