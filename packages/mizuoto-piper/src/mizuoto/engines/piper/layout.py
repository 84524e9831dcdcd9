"""How a voice's graph was cut, and the windows in which a sentence is decoded."""

import math
from dataclasses import dataclass
from itertools import pairwise

#: The names of the inputs that stand in for the graph's random nodes begin with this.
NOISE = "mizuoto/noise/"

# In frames, of about 12 ms.
_LEADING = (24, 96)
_SHORTEST_SHARE = 48
_LONGEST = 384


@dataclass(frozen=True)
class Layout:
    #: Samples a frame. 0 for a graph that runs whole, whose encoder gives the samples.
    hop: int = 0
    #: The frames of context that each part needs on either side of a window to give the whole sentence's values.
    flow_reach: int = 0
    vocoder_reach: int = 0

    @property
    def parts(self) -> tuple[str, ...]:
        return ("encoder", "flow", "vocoder") if self.hop else ("encoder",)


def windows(frames: int, *, urgent: bool = False, shares: int = 1) -> list[range]:
    """Few and even windows, since each pays for its context.

    Short ones lead where a listener is waiting, and the rest is cut further to give `shares` threads work.
    """
    edges = [0]
    for size in _LEADING if urgent else ():
        if frames - edges[-1] > size * 1.5:
            edges.append(edges[-1] + size)
    start, rest = edges[-1], frames - edges[-1]
    count = max(math.ceil(rest / _LONGEST), min(shares, rest // _SHORTEST_SHARE))
    edges += [start + rest * (index + 1) // count for index in range(count)]
    return [range(*pair) for pair in pairwise(edges)]
