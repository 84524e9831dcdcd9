"""Language codes, in the form that the rules here are keyed by."""

from typing import NamedTuple

_ALIASES = {"eng": "en", "cmn": "zh", "zho": "zh", "nb": "no", "nob": "no", "arb": "ar", "pes": "fa", "tl": "fil"}


class Language(NamedTuple):
    code: str
    """ISO 639-1 where the language has such a code."""
    region: str = ""

    @classmethod
    def parse(cls, tag: str) -> "Language":
        code, *subtags = tag.strip().lower().replace("_", "-").split("-")
        if len(code) == 3 and code not in _ALIASES:
            code = _two_letter_code(code)
        return cls(_ALIASES.get(code, code), next((subtag.upper() for subtag in subtags if len(subtag) == 2), ""))


def _two_letter_code(code: str) -> str:
    from iso639 import Lang, is_language

    return (Lang(code).pt1 or code) if is_language(code) else code
