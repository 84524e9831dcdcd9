"""The order of the data. It depends on the seed alone, so a checkpoint needs no random state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import TypeVar

import numpy as np

_T = TypeVar("_T")
_ORDER, _DRAWS = 0, 1


def grouped(items: Iterable[_T], size: Callable[[_T], int], most: int, most_items: int = 0) -> Iterator[list[_T]]:
    """Runs of items whose sizes add up to `most` or less. An item that is larger than that goes alone."""
    group: list[_T] = []
    total = 0
    for item in items:
        if group and (total + size(item) > most or len(group) == most_items):
            yield group
            group, total = [], 0
        group.append(item)
        total += size(item)
    if group:
        yield group


def batches(lengths: Sequence[int], tokens: int, seed: int) -> Iterator[tuple[list[int], int]]:
    """Endless batches of indices, each with a seed of its own. None is larger than the whole data."""
    epochs = (np.random.default_rng([seed, _ORDER, epoch]).permutation(len(lengths)) for epoch in count())
    # A batch may span two epochs, so that no step is taken on an epoch's few last examples alone.
    order = (int(index) for epoch in epochs for index in epoch)
    for number, indices in enumerate(grouped(order, lengths.__getitem__, tokens, len(lengths))):
        yield indices, int(np.random.SeedSequence([seed, _DRAWS, number]).generate_state(1)[0])
