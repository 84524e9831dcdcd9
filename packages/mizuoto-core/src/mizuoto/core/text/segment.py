"""Turns text into the pieces that an engine speaks, and the pauses between them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

__all__ = ["Pause", "Piece", "TextRules", "segment_text"]


@dataclass(frozen=True, kw_only=True)
class TextRules:
    max_chars: int
    pack: bool = False
    first_max_chars: int | None = None
    language: str | None = None
    keep: tuple[str, ...] = ()
    turn_tag: str | None = None
    normalise: bool = True


@dataclass(frozen=True)
class Piece:
    text: str
    source: str
    starts_paragraph: bool


@dataclass(frozen=True)
class Pause:
    seconds: float


def segment_text(text: str | Iterable[str], rules: TextRules) -> Iterator[Piece | Pause]:
    import textwrap

    from sentencex import segment

    for index, part in enumerate(re.split(r"\[pause (\d+(?:\.\d+)?)s\]", "".join(text))):
        if index % 2:
            yield Pause(float(part))
            continue
        for paragraph in part.split("\n\n"):
            starts = True
            for sentence in segment("en", " ".join(paragraph.split())):
                for line in textwrap.wrap(sentence, rules.max_chars):
                    if any(char.isalnum() for char in line):
                        yield Piece(line, line, starts)
                        starts = False
