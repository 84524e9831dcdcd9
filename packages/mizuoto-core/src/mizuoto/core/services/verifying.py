"""Which of a segment's words a transcript lacks."""

import unicodedata
from dataclasses import replace
from difflib import SequenceMatcher

import regex

from mizuoto.core.planning.plan import PlannedSegment
from mizuoto.core.text.segment import Piece, TextRules, segment_text

#: Scripts without spaces are compared a character at a time.
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"|[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]+",
    regex.V1,
)


def missing_words(segment: PlannedSegment, heard: str, rules: TextRules) -> tuple[str, ...]:
    """A transcriber writes "$4.99" as it pleases, so the texts are compared both as typed and as spoken."""
    pieces = segment_text(heard, replace(rules, normalise=True, first_max_chars=None))
    spoken = " ".join(piece.text for piece in pieces if isinstance(piece, Piece))
    pairs = [(segment.text, spoken), (segment.text, heard), (segment.source, heard)]
    return min((_lacking(_words(wanted, rules), _words(got, rules)) for wanted, got in pairs), key=len)


def _words(text: str, rules: TextRules) -> list[str]:
    for markup in filter(None, (*rules.keep, rules.turn_tag)):
        text = regex.sub(markup, " ", text)
    words: list[str] = _WORD.findall(regex.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold()))
    return words


def _lacking(wanted: list[str], heard: list[str]) -> tuple[str, ...]:
    lacking: list[str] = []
    for change, start, end, heard_start, heard_end in SequenceMatcher(None, wanted, heard, False).get_opcodes():
        said, got = "".join(wanted[start:end]), "".join(heard[heard_start:heard_end])
        # A word or two that come back as others of about their length are the transcriber's mistake, most often.
        is_garbled = end - start > 2 and said.isascii() and SequenceMatcher(None, said, got).ratio() < 0.4
        if change != "equal" and (len(got) < len(said) / 2 or is_garbled):
            lacking += wanted[start:end]
    return tuple(lacking)
