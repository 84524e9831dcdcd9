"""The language and the instruction that head a prompt."""

from collections.abc import Mapping

from mizuoto.engines.omnivoice.text import has_chinese
from mizuoto.engines.omnivoice.vocabulary import vocabulary
from mizuoto.runtime.engine import Unsupported, Voice

#: Everyday codes for languages that the model knows by their standard variety.
_STANDARD_VARIETIES = {"ar": "arb", "cmn": "zh", "ku": "kmr", "mg": "plt", "ne": "npi", "or": "ory", "tl": "fil"}


def instruct_from(attributes: Mapping[str, str], text: str = "") -> str | None:
    """The instruction for these attributes (group to value), or None if there are none.

    It is in Chinese with a dialect, in English with an accent, and otherwise follows the text.
    """
    if not attributes:
        return None
    if "dialect" in attributes or ("accent" not in attributes and has_chinese(text)):
        chinese = {value: alias for alias, value in vocabulary().aliases.items() if has_chinese(alias)}
        return "，".join(chinese.get(value, value) for value in attributes.values())
    return ", ".join(attributes.values())


def refuse_description(voice: Voice) -> None:
    if voice.instruction:
        groups = "; ".join(f"{group}: {', '.join(values)}" for group, values in vocabulary().attributes.items())
        raise Unsupported(
            f"OmniVoice takes attributes, not a description such as {voice.instruction!r}. They are {groups}.",
            {"hint": 'Give at most one of each group, as in: --attr female --attr "low pitch"'},
        )


def language_code(language: str, *, raw: bool) -> str | None:
    """The model's code for a language, or None if it was not trained on it."""
    code = language.replace("_", "-").partition("-")[0].lower()
    if not raw:
        code = _STANDARD_VARIETIES.get(code, code)
    return code if code in vocabulary().languages else None
