"""Speakers' names, however they are typed."""

import unicodedata


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())


class Names:
    """Gives each name the spelling that it first had."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        return self._spellings.setdefault(name_key(name), " ".join(name.split()))
