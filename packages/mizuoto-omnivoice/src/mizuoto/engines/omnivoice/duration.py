"""How many frames a text takes. The model cannot choose: it fills exactly as many as it is given."""

import unicodedata
from bisect import bisect_right
from typing import NamedTuple


class Pace(NamedTuple):
    """A text, and the frames in which a voice says it."""

    text: str
    frames: int


DEFAULT_PACE = Pace("Nice to meet you.", 25)

#: Estimates below this many frames are raised towards it: short texts are spoken slowly.
_SHORT = 50
#: Time is counted in Latin letters. These go by the first letter of the Unicode category.
_CATEGORY_WEIGHTS = {"M": 0.0, "Z": 0.2, "P": 0.5, "S": 0.5, "N": 3.5}
_ARABIC_STRETCH = "\u0640"
#: For other characters: the weight from each code point up to the next one listed.
_SCRIPT_WEIGHTS = {
    0x0000: 1.0,  # Latin, Greek, Cyrillic, Armenian
    0x0590: 1.5,  # Hebrew, Arabic
    0x0900: 1.8,  # Indic
    0x0E00: 1.5,  # Thai, Lao
    0x0F00: 1.8,  # Tibetan, Myanmar
    0x10A0: 1.0,  # Georgian
    0x1100: 2.5,  # Hangul jamo
    0x1200: 3.0,  # Ethiopic
    0x13A0: 1.0,
    0x1780: 1.8,  # Khmer
    0x1800: 1.0,
    0x1900: 1.8,  # Limbu to Ol Chiki
    0x1C80: 1.0,
    0x1CC0: 1.8,
    0x1D00: 1.0,  # more Latin
    0x1F00: 2.2,  # up to the kana
    0x3100: 3.0,  # Bopomofo
    0x3130: 2.5,  # Hangul jamo
    0x3190: 3.0,  # Han, Yi
    0xA4D0: 1.0,
    0xA800: 1.8,  # Syloti Nagri
    0xA830: 1.0,
    0xA880: 1.8,  # Saurashtra to Rejang
    0xA960: 2.5,  # Hangul jamo
    0xA980: 1.8,  # Javanese to Meetei Mayek
    0xAB00: 3.0,  # Ethiopic
    0xAB30: 1.0,
    0xABC0: 1.8,  # Meetei Mayek
    0xAC00: 2.5,  # Hangul
    0xD7B0: 3.0,  # Han
    0xFB00: 1.5,  # Arabic
    0xFE00: 1.0,
    0xFE70: 1.5,  # Arabic
    0xFF00: 1.0,
    0x20001: 3.0,  # Han
}
_SCRIPT_STARTS = tuple(_SCRIPT_WEIGHTS)


def weight(text: str) -> float:
    return sum(map(_character_weight, text))


def _character_weight(character: str) -> float:
    if character == _ARABIC_STRETCH:
        return 0.0
    script = _SCRIPT_STARTS[bisect_right(_SCRIPT_STARTS, ord(character)) - 1]
    return _CATEGORY_WEIGHTS.get(unicodedata.category(character)[0], _SCRIPT_WEIGHTS[script])


def estimate_frames(text: str, pace: Pace) -> float:
    if not pace.frames or not weight(pace.text):
        pace = DEFAULT_PACE
    frames = weight(text) / (weight(pace.text) / pace.frames)
    return frames if frames >= _SHORT else _SHORT * float((frames / _SHORT) ** (1 / 3))
