"""Telling from its framing that a file was cut off. Decoders read such a file without a word."""

import struct

#: Recorders that write to a pipe put a huge size in the header, meaning "to the end".
_STREAMED_SIZE = 0x7FFF0000


def is_cut_off(data: bytes) -> bool:
    if data[:4] == b"RIFF":
        return _chunk_is_short(data, b"data", "<I")
    if data[:4] == b"FORM":
        return _chunk_is_short(data, b"SSND", ">I")
    if data[:4] == b"OggS":
        return _ogg_is_short(data)
    if data[:3] == b"ID3" or data[:1] == b"\xff":
        return _mp3_is_short(data)
    return False


def _chunk_is_short(data: bytes, wanted: bytes, layout: str) -> bool:
    at = 12
    while at + 8 <= len(data):
        (size,) = struct.unpack_from(layout, data, at + 4)
        if data[at : at + 4] == wanted:
            return bool(len(data) - at - 8 < size - 1 and size < _STREAMED_SIZE)
        at += 8 + size + size % 2
    return False


def _ogg_is_short(data: bytes) -> bool:
    """Only a broken page counts: browsers' recorders never mark the last one."""
    at = 0
    while data[at : at + 4] == b"OggS":
        if at + 27 > len(data):
            return True
        count = data[at + 26]
        at += 27 + count + sum(data[at + 27 : at + 27 + count])
    return at > len(data)


def after_id3(data: bytes) -> int:
    """Where the audio starts, in an MP3 or AAC file that may begin with a tag."""
    if data[:3] != b"ID3":
        return 0
    return 10 + sum(byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=False))


def _mp3_is_short(data: bytes) -> bool:
    """Most encoders put the stream's size in its first frame."""
    start = after_id3(data)
    at = max(data.find(mark, start, start + 64) for mark in (b"Xing", b"Info"))
    if at < 0 or at + 16 > len(data):
        return False
    flags, frames_or_size, size = struct.unpack_from(">III", data, at + 4)
    return bool(flags & 2) and len(data) < 0.98 * (size if flags & 1 else frames_or_size)
