"""The `[pause 2s]` tag."""

import re
from dataclasses import dataclass

from mizuoto.core.errors import RequestError, quoted

MAX_PAUSE_SECONDS = 600
LONGEST_TAG = 48
_USUAL_SECONDS = 1.0

_TAG = r"(?i)\[ ?pause ?[:=]? ?(\d+(?:[.,]\d{1,2}|\.\d+)?|\.\d+) ?(ms|milliseconds?|s|secs?|seconds?|min|minutes?) ?\]"


@dataclass(frozen=True)
class Pause:
    seconds: float


def parse_pause(tag: str) -> Pause:
    if tag.strip("[ ]").lower() == "pause" and tag.endswith("]"):
        return Pause(_USUAL_SECONDS)
    match = re.fullmatch(_TAG, tag)
    if not match:
        raise RequestError(
            f"The pause tag {quoted(tag)} is malformed.",
            "Give a length and a unit, as in [pause 2s] or [pause 500ms], or use round brackets to have it read.",
        )
    seconds, unit = float(match[1].replace(",", ".")), match[2].lower()
    if unit.startswith(("ms", "milli")):
        seconds /= 1000
    elif unit.startswith("min"):
        seconds *= 60
    if seconds > MAX_PAUSE_SECONDS:
        raise RequestError(
            f"The pause {quoted(tag)} is longer than the limit of {MAX_PAUSE_SECONDS} s.",
            "Shorten it, or write several in a row.",
        )
    return Pause(seconds)
