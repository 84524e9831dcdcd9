import pytest

from mizuoto.core.text.segment import Piece, TextRules, segment_text


@pytest.fixture(scope="session")
def pieces():
    """The text of each piece, and the seconds of each pause."""

    def split(text, max_chars=400, **rules):
        items = segment_text(text, TextRules(max_chars=max_chars, **rules))
        return [item.text if isinstance(item, Piece) else item.seconds for item in items]

    return split


@pytest.fixture(scope="session")
def say(pieces):
    return lambda text, **rules: " ".join(pieces(text, **rules))
