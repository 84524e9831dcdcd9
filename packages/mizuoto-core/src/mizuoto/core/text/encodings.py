"""Judges which of several decodings of the same bytes is real writing.

Statistical detectors need a paragraph or more. This asks only whether each character is at home among its neighbours,
which works on a single word.
"""

import re
import unicodedata
from functools import lru_cache

_WESTERN_MARKS = "‘’“”–—…€£¥¢©®™°±×÷½¼¾²³µ§·•«»¡¿ºª´„‚\xa0\xad"
_LEAST_LIKELIHOOD = 0.3


def likeliest(readings: dict[str, str]) -> str | None:
    """The encoding whose reading is the most like writing. Among equals, the first."""
    scores = {encoding: _likelihood(text, encoding) for encoding, text in readings.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= _LEAST_LIKELIHOOD else None


def _likelihood(text: str, encoding: str) -> float:
    text = text.rstrip("\0") if encoding.startswith("utf-16") or text.endswith("\0\0") else text
    if not text:
        return 0
    controls = len(re.findall(r"[\0-\x08\x0e-\x1f\x7f]", text))
    runs = list(re.finditer(r"[^\0-\x7f]+", text))
    if encoding.startswith("utf-16"):
        plain = len(text) - controls - sum(len(run[0]) for run in runs)
        # Without zero bytes to give it away, it must be clearly better than any other reading.
        total = plain + 0.9 * sum(map(_character, "".join(run[0] for run in runs)))
        return (total - 4 * controls) / len(text)
    score = _western if encoding == "cp1252" else _chinese if encoding == "gb18030" else lambda run: 1.0
    size = sum(len(run[0]) for run in runs)
    likelihood = sum(score(run) * len(run[0]) for run in runs) / size if size else 1.0
    return likelihood - 20 * controls / len(text)


def _neighbours(run: re.Match[str]) -> tuple[str, str]:
    return run.string[max(0, run.start() - 1) : run.start()], run.string[run.end() : run.end() + 1]


def _western(run: re.Match[str]) -> float:
    text, (left, right) = run[0], _neighbours(run)
    letters = [char for char in text if char not in _WESTERN_MARKS]
    if not all(map(str.isalpha, letters)) or len(letters) > 3:
        return 0
    if not letters:
        return 1 if all(char < "\xa1" or char > "\xff" or char in "«»" for char in text[1:]) else 0.75
    if re.search("[a-zß-ÿ][À-ÖØ-Þ]|[À-ÖØ-öø-ÿ][£¥¢©±×÷½¼¾²³µ§¡¿]|[£¥¢©®±×÷½¼¾²³µ§][À-ÖØ-öø-ÿ]", left + text):
        return 0.2
    if left.isalpha() or right.isalpha():
        return 1 if len(letters) == 1 or (text.islower() and (left + right).strip().islower()) else 0.7
    return 0.9 if len(letters) == 1 and text[0] not in "°º´·»" else 0.2


def _chinese(run: re.Match[str]) -> float:
    left, right = _neighbours(run)
    score = sum(_character(char) if char > "\u2000" or char in "·°×" else 0.2 for char in run[0]) / len(run[0])
    inside_a_word = len(run[0]) == 1 and (left.islower() or right.islower())
    return score * (0.65 if inside_a_word else 0.95)


@lru_cache(maxsize=8192)
def _character(char: str) -> float:
    """How common this character is in any language's writing, from 1 down to -1."""
    category = unicodedata.category(char)
    if category in ("Cc", "Cn", "Co", "Cs"):
        return -1
    if "\u4e00" <= char <= "\u9fff":
        # Each national standard begins with its everyday characters.
        for encoding, end, score in (("gb2312", b"\xd8", 1), ("big5", b"\xc7", 0.8), ("shift_jis", b"\x99", 0.8)):
            if b"" < char.encode(encoding, "ignore") < end:
                return score
        return 0
    if "\uac00" <= char <= "\ud7a3":
        return 0.8 if len(char.encode("euc_kr")) == 2 else -1
    everyday = char < "\u0700" or "\u0900" <= char < "\u0f00" or "\u1e00" <= char < "\u2030" or char in "€℃™"
    return 1 if everyday or "\u3000" <= char < "\u3100" or "\uff01" <= char < "\uff5f" or char >= "\U0001f300" else -0.5
