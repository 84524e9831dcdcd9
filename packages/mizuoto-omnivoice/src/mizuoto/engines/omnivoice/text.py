"""The clean-up that the model's text went through in training."""

import re

_HAN = "[\u4e00-\u9fff]"
_SPACE_BESIDE_HAN = re.compile(rf"(?<={_HAN})\s+|\s+(?={_HAN})")
_CHARACTERS = str.maketrans({"\r": None, "\n": None, "\t": " ", "（": "(", "）": ")"})
_ENDINGS = frozenset(".,;:!?…)]}\"'“”‘’。，；：！？、）】")


def has_chinese(text: str) -> bool:
    return re.search(_HAN, text) is not None


def with_full_stop(text: str) -> str:
    text = text.strip()
    if not text or text[-1] in _ENDINGS:
        return text
    return text + ("。" if has_chinese(text) else ".")


def on_one_line(text: str) -> str:
    """Turn line breaks into spaces, before `model_text` deletes them and so runs two words together."""
    return " ".join(text.split())


def model_text(transcript: str, text: str) -> str:
    """What the model reads: the reference's words, if any, and then those to speak."""
    joined = f"{transcript.strip()} {text.strip()}" if transcript else text.strip()
    return _SPACE_BESIDE_HAN.sub("", re.sub(" +", " ", joined.translate(_CHARACTERS)))
