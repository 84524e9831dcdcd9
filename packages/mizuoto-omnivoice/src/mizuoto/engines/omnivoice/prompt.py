"""The text half of a prompt, as token ids."""

import re

from mizuoto.engines.omnivoice.vocabulary import vocabulary
from mizuoto.text.tokenize.bpe import Bpe

_MARKERS = ("denoise", "lang_start", "lang_end", "instruct_start", "instruct_end", "text_start", "text_end")


class PromptWriter:
    def __init__(self, bpe: Bpe) -> None:
        added = bpe.added_tokens
        if missing := [name for name in _MARKERS if f"<|{name}|>" not in added]:
            raise ValueError(f"it lacks the token <|{missing[0]}|>")
        self._bpe = bpe
        self._tags = re.compile(f"({'|'.join(map(re.escape, vocabulary().tags))})")
        #: The place just after a control token's first character.
        self._inside_control = re.compile(
            "|".join(f"(?<={re.escape(token[0])})(?={re.escape(token[1:])})" for token in added)
        )

    def style_ids(self, language: str | None, instruct: str | None, *, denoise: bool) -> list[int]:
        # The model was trained with the word "None" for what is not given.
        style = f"<|lang_start|>{language}<|lang_end|><|instruct_start|>{instruct}<|instruct_end|>"
        return self._bpe.encode(f"<|denoise|>{style}" if denoise else style)

    def text_ids(self, text: str, *, raw: bool) -> list[int]:
        """Tags are tokenised alone, so that they have the same ids in any language.

        Unless `raw`, a control token that the user typed is tokenised in two pieces, and so stays text.
        """
        pieces = self._tags.split(text)
        if not raw:
            pieces = [part for piece in pieces for part in self._inside_control.split(piece)]
        return [index for piece in ("<|text_start|>", *pieces, "<|text_end|>") for index in self._bpe.encode(piece)]
