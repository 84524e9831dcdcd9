"""Speaker turns, and the chunks in which they are spoken."""

import re
from collections.abc import Sequence
from itertools import pairwise

SPEAKER_TAG = re.compile(r"<\|speaker:\d+\|>")
_EMPTY_TURN = re.compile(rf"{SPEAKER_TAG.pattern}\s*(?={SPEAKER_TAG.pattern}|\Z)")
TURNS_PER_CHUNK = 5


def speaker_tag(number: int) -> str:
    return f"<|speaker:{number}|>"


def tag_preface(text: str, speaker: int) -> str:
    """Give the words before the first speaker tag a tag of their own. Upstream leaves them unspoken."""
    first = SPEAKER_TAG.search(text)
    if first and text[: first.start()].strip():
        return speaker_tag(speaker) + text.lstrip()
    return text


def drop_empty_turns(text: str) -> str:
    """A turn with no words can become a chunk of its own, for which the model would make something up."""
    return _EMPTY_TURN.sub("", text) or text


def split_chunks(text: str, max_bytes: int) -> list[str]:
    """Group whole turns into chunks. Text without a tag is one chunk, and text before the first tag is in none."""
    starts = [tag.start() for tag in SPEAKER_TAG.finditer(text)]
    if not starts:
        return [text]
    chunks: list[list[str]] = []
    for start, end in pairwise([*starts, len(text)]):
        turn = text[start:end].strip()
        if chunks and len(chunks[-1]) < TURNS_PER_CHUNK and len("".join([*chunks[-1], turn]).encode()) <= max_bytes:
            chunks[-1].append(turn)
        else:
            chunks.append([turn])
    return ["\n".join(turns) for turns in chunks]


def join_transcripts(transcripts: Sequence[str]) -> str:
    """Reference number N is speaker N, unless its transcript names its own speakers."""
    return "\n".join(
        text if SPEAKER_TAG.search(text) else speaker_tag(number) + text for number, text in enumerate(transcripts)
    )
