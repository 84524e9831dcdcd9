"""Byte-pair encoding from a `tokenizer.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers

from mizuoto.runtime import loading

__all__ = ["Bpe", "load_bpe"]


class Bpe:
    def __init__(self, tokenizer: Any) -> None:
        # From tokenizers 1.0, encoding belongs to a compiled copy.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    @property
    def added_tokens(self) -> dict[str, int]:
        """The strings that become one id wherever they stand in a text."""
        tokenizer = self._tokenizer
        added = tokenizer.added_tokens if hasattr(tokenizer, "added_tokens") else tokenizer.get_added_tokens_decoder()
        return {token.content: index for index, token in added.items()}

    def encode(self, text: str) -> list[int]:
        """The text's ids, with nothing put before or after them."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=False))

    def token_to_id(self, token: str) -> int | None:
        index: int | None = self._tokenizer.token_to_id(token)
        return index


def load_bpe(path: Path | str) -> Bpe:
    """Load a `tokenizer.json`, or the one in a folder."""
    path = Path(path)
    file = path / "tokenizer.json" if path.is_dir() else path
    with loading.reading(file):
        tokenizer: Any = tokenizers.Tokenizer.from_file(str(file))
        # A file saved after training may still ask for its batches' padding and truncation.
        if hasattr(tokenizer, "compile"):
            tokenizer.padding = tokenizer.truncation = None
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
        return Bpe(tokenizer)
