"""Cutting a long text into chunks that the model can speak in one go."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

_STOPS = re.escape(".,;:!?。，；：！？")
_CLOSERS = re.escape("\"'“”‘’）]》>」】")
#: A stop, with the stops and closing marks that follow it.
_UPSTREAM_BREAK = re.compile(f"[{_STOPS}][{_STOPS}{_CLOSERS}]*")
#: Western stops count only before a space, which spares 3.50 and 10:30. Other scripts' stops count too.
_SAFE_BREAK = re.compile(rf"[.,;:!?…][{_STOPS}{_CLOSERS})]*(?=\s)|[。，；：！？、।॥۔؟،።။។][{_STOPS}”’）》」】]*")
#: A tag, a pronunciation mark or a number, or else any one character.
_UNBREAKABLE = re.compile(r"\[[^\[\]]{1,80}\]|[A-Z]{1,6}[1-5]|\d[\d.,:]{0,30}|.", re.DOTALL)
_WORD = re.compile(r"\s*(?:\[[^\[\]]{1,80}\]|\S)+")
_ABBREVIATIONS = frozenset(
    """Apr Aug Ave Blvd Capt Cmdr Co Col Corp Cpl Dec Dept Dr Est Etc Feb Fr Ft Gen Gov Hon Inc Jan Jr Lt Ltd Maj Mar
    Mr Mrs Ms Mt No Nov Oct Pres Prof Rd Rep Rev Sen Sep Sept Sgt Sr St Vs approx def fig vs""".split()  # noqa: SIM905
)
_SHORTEST_CHUNK = 3
#: A clause this many times the wanted length, and longer than `_LONG_CLAUSE`, is cut between words.
_OVERSHOOT, _LONG_CLAUSE = 2, 60


def upstream_chunks(text: str, length: int) -> list[str]:
    """Upstream's chunks of about `length` characters. It cuts at any stop, and nowhere else."""
    return _pack(_clauses(text, _UPSTREAM_BREAK, _ABBREVIATIONS), length)


def safe_chunks(text: str, length: int) -> list[str]:
    """Chunks that keep numbers, tags and pronunciation marks whole, and stay short without punctuation too."""
    longest = max(_OVERSHOOT * length, _LONG_CLAUSE)
    pieces: list[str] = []
    for clause in _clauses(text, _SAFE_BREAK, _ABBREVIATIONS | {"e.g", "i.e"}):
        if len(clause) <= longest:
            pieces.append(clause)
            continue
        # Even parts, so that no stub of a word or two is left at the end.
        part = len(clause) // -(-len(clause) // max(length, _LONG_CLAUSE // _OVERSHOOT))
        pieces += _merged(_words(clause, longest), part + part // 4)
    return _pack(pieces, length)


def _clauses(text: str, breaks: re.Pattern[str], abbreviations: frozenset[str]) -> Iterator[str]:
    start = position = 0
    while stop := breaks.search(text, position):
        last_word = re.split(r"\s", text[start : stop.start()])[-1]
        if stop[0][0] == "." and last_word in abbreviations:
            position = stop.start() + 1
        else:
            yield text[start : stop.end()]
            start = position = stop.end()
    if text[start:]:
        yield text[start:]


def _words(clause: str, longest: int) -> list[str]:
    """Words, or in scripts without spaces, characters with their combining marks."""
    words: list[str] = []
    for word in _WORD.findall(clause):
        for unit in [word] if len(word) <= longest else _UNBREAKABLE.findall(word):
            if words and unicodedata.category(unit[0]).startswith("M"):
                words[-1] += unit
            else:
                words.append(unit)
    return words


def _merged(pieces: Iterable[str], length: int) -> list[str]:
    merged: list[str] = []
    for piece in pieces:
        if merged and len(merged[-1]) + len(piece) <= length:
            merged[-1] += piece
        else:
            merged.append(piece)
    return merged


def _pack(pieces: Iterable[str], length: int) -> list[str]:
    chunks: list[str] = []
    for index, chunk in enumerate(_merged(pieces, length)):
        if chunks and (len(chunk) < _SHORTEST_CHUNK or (index == 1 and len(chunks[0]) < _SHORTEST_CHUNK)):
            chunks[-1] += chunk
        else:
            chunks.append(chunk)
    return [chunk.strip() for chunk in chunks if chunk.strip()]
