"""WAV headers. libsndfile cannot write them to a pipe, and loading it would delay every first word."""

import struct
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_UNKNOWN = 0xFFFFFFFF
_INFO_IDS = {"comment": b"ICMT", "copyright": b"ICOP"}


def header(rate: int, size: int | None, tags: Mapping[str, str], *, channels: int = 1, growing: bool = False) -> bytes:
    """For `size` bytes of 16-bit samples, or None for a stream. With `growing`, its length is the same at any size."""
    frame = 2 * channels
    chunks = _chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, rate, rate * frame, frame, 16))
    if tags:
        entries = b"".join(_chunk(_INFO_IDS[name], text.encode() + b"\0") for name, text in tags.items())
        chunks += _chunk(b"LIST", b"INFO" + entries)
    spare = _chunk(b"JUNK", bytes(28)) if growing else b""
    unknown = struct.pack("<I", _UNKNOWN)
    if size is None:
        return b"RIFF" + unknown + b"WAVE" + chunks + spare + b"data" + unknown
    whole = 12 + len(chunks) + len(spare) + size
    if whole >= _UNKNOWN:  # past 4 GiB, the spare room holds 64-bit sizes
        sizes = _chunk(b"ds64", struct.pack("<QQQI", whole, size, size // frame, 0))
        return b"RF64" + unknown + b"WAVE" + sizes + chunks + b"data" + unknown
    return b"RIFF" + struct.pack("<I", whole) + b"WAVE" + chunks + spare + b"data" + struct.pack("<I", size)


def wav_bytes(pcm: NDArray[np.int16], rate: int) -> bytes:
    """A whole file. `pcm` is mono, or has a column for each channel."""
    return header(rate, pcm.nbytes, {}, channels=1 if pcm.ndim == 1 else pcm.shape[1]) + pcm.tobytes()


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
