"""Chooses where to cut text that is too long: at a clause if possible, else a word, else a grapheme."""

from collections.abc import Iterable

import regex

from mizuoto.core.text.abbreviations import TITLES, word_set
from mizuoto.core.text.scripts import is_cjk, is_unspaced
from mizuoto.core.text.tags import Span

_GRAPHEME = regex.compile(r"\X")
_CONJUNCTIONS = word_set("and but or so because which while when where although though until unless if that who")
# Opening marks, and the Thai and Lao vowels that are written before their consonant.
_NEVER_LAST = "([{“‘«「『（【《เแโใไເແໂໃໄ"
_NEVER_FIRST = ")]}”’»」』）】》,.;:!?，。、；：！？…ーゃゅょっャュョッะาๆ"


def find_cut(
    text: str, budget: int, *, cjk_weight: int = 1, never: Iterable[Span] = (), rather_not: Iterable[Span] = ()
) -> int:
    """The length of the first part, at least 1. A span in `never`, or a grapheme, is cut only if it is too long."""
    room = _room(text, budget, cjk_weight)
    if room >= len(text):
        return len(text)
    penalties = [0.0] * (room + 1)
    for spans, penalty in ((rather_not, 5.5), (never, 100.0)):
        for start, end in spans:
            for position in range(start + 1, min(end, room + 1)):
                penalties[position] = penalty
    best, best_score = room, float("-inf")
    for grapheme in _GRAPHEME.finditer(text, 0, room + 1):
        position = grapheme.end()
        if position > room:
            break
        # A scrap on either side sounds worse than a cut at a lesser joint.
        scrap = 3.5 * (position < room / 4) + 1.5 * (len(text) - position < min(room / 4, 20))
        score = _joint(text, position) + position / room - scrap - penalties[position]
        if score >= best_score:
            best, best_score = position, score
    return best


def _room(text: str, budget: int, cjk_weight: int) -> int:
    if cjk_weight == 1:
        return max(1, budget)
    for position, char in enumerate(text):
        budget -= cjk_weight if is_cjk(char) else 1
        if budget < 0:
            return max(1, position)
    return len(text)


def _joint(text: str, position: int) -> float:
    """How natural it is to draw breath here."""
    last, first = text[position - 1], text[position]
    if first == " ":
        if last == ".":  # an abbreviation's, if it is a title or no sentence begins here
            following = text[position + 1 : position + 2]
            if following.isdecimal() or text[max(0, position - 8) : position - 1].rpartition(" ")[2] in TITLES:
                return -1
            if following.islower():
                return 1
        if last in ".!?;:—–。！？；：":
            return 3.4
        if last in ",)”،؛，、":
            return 3
        return 1.5 if text[position + 1 : position + 12].partition(" ")[0] in _CONJUNCTIONS else 1
    if last == " " or last in _NEVER_LAST or first in _NEVER_FIRST:
        return -8
    if last in "。！？；：，、—":
        return 3
    if is_unspaced(last) or is_unspaced(first) or last == "\u200b":
        return 0
    return -5 if last in "-/,;_" else -7
