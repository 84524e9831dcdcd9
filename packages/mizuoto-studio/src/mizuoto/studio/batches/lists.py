"""A list's records, each with its line: JSON Lines, a JSON array, CSV, or plain lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from mizuoto.core import RequestError
from mizuoto.studio.batches.tables import find_header, read_table
from mizuoto.studio.errors import brief
from mizuoto.studio.reading.files import text_of

KINDS = ("jsonl", "csv", "lines")

#: What stands on a line: a mapping if all is well, an error if it cannot be read.
Record = tuple[int, object]

_KIND_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "csv"}
_BETWEEN = re.compile(r"(?:[\s,\ufeff\u200b]|(?://|#)[^\n]*)*")
#: Numbers stay as typed, since an id may be 1.10. NaN is how pandas leaves a cell empty.
_DECODER = json.JSONDecoder(
    strict=False, parse_float=str, parse_int=str, parse_constant=lambda name: None if name == "NaN" else name
)


def read_list(name: str, kind: str | None, encoding: str | None) -> Iterator[Record]:
    if kind not in (None, *KINDS):
        raise RequestError(f"A list cannot be read as {brief(kind)}.", f"Choose from: {', '.join(KINDS)}.")
    text = text_of(name, encoding)
    kind = kind or _KIND_BY_SUFFIX.get(Path(name).suffix.lower())
    if kind == "jsonl" or (kind is None and re.match(r'\s*(?:\[\s*)?\{\s*"', text)):
        return _json_records(text)
    lines = text.split("\n")
    # Where the name does not say CSV, one field is too few: "Call, text, or write." is no header.
    if kind != "lines" and (header := find_header(lines, 1 if kind == "csv" else 2)):
        return read_table(lines, *header)
    if kind == "csv" and text.strip():
        hint = "Start it with a header such as id,text. For one text a line, use --as lines."
        raise RequestError(f"{brief(name)} has no column named text.", hint)
    return ((number, {"text": line}) for number, line in enumerate(lines, 1) if line.strip(" \t\xa0\u3000\ufeff\x0c"))


def _json_records(text: str) -> Iterator[Record]:
    """Values one after another, so that an array or an indented object reads as well as a line."""
    if array := re.fullmatch(r"(\s*)\[(\s*\{.*\}[\s,]*)\]\s*", text, re.DOTALL):
        text = array[1] + array[2]
    position, line = 0, 1
    while (start := _skipped(text, position)) < len(text):
        line += text.count("\n", position, start)
        value, position = _json_value(text, start)
        yield line, value
        line += text.count("\n", start, position)


def _json_value(text: str, start: int) -> tuple[object, int]:
    # Up to the next object that starts a line: a fault then spoils one row, and costs no pass over the whole text.
    end = text.find("\n{", start)
    piece = text[start:end] if end >= 0 else text[start:]
    try:
        value, length = _DECODER.raw_decode(piece)
    except json.JSONDecodeError as error:
        hint = 'Write one object a line, as in {"id": "a", "text": "Hello."}'
        fault = RequestError(f"It is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}.", hint)
    except RecursionError:
        fault = RequestError("It is nested too deeply.", "Write one flat object a line.")
    else:
        return value, start + length
    following = re.search(r"\n\s{0,16}\{", piece)
    return fault, start + (following.start() if following else len(piece))


def _skipped(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position
