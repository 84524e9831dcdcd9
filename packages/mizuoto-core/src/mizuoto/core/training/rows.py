"""The layouts that training data comes in, read as rows."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mizuoto.core import storage
from mizuoto.core.errors import RequestError, quoted
from mizuoto.core.text.files import read_text

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".webm", ".aif", ".aiff")
#: The last is LibriTTS's.
_TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".normalized.txt")
_LAYOUTS = (
    "Give a folder of clips with a .txt or .lab beside each, an LJSpeech metadata.csv, "
    "or a .jsonl file whose rows have audio_path and text."
)


@dataclass(frozen=True, kw_only=True)
class DataRow:
    audio: Path
    #: Empty where none was given.
    text: str = ""
    language: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The list and line that it came from, to put before a fault.
    place: str = ""


@dataclass(frozen=True)
class BadRow:
    fault: str
    hint: str | None = None


def read_rows(data: Path) -> list[DataRow | BadRow]:
    """`data` is a folder or a list. A row that cannot be understood does not hide those after it."""
    if os.path.isdir(data):  # noqa: PTH112 - pathlib raises for a name that is too long
        rows = _folder(data)
    elif not os.path.isfile(data):  # noqa: PTH113
        raise RequestError(f"There is no training data at {quoted(str(data))}.", _LAYOUTS)
    elif data.suffix.lower() in (".jsonl", ".json", ".ndjson"):
        rows = _lines(data, _json_row)
    elif data.suffix.lower() in (".csv", ".txt"):
        rows = _ljspeech(data)
    else:
        raise RequestError(f"{quoted(str(data))} is neither a folder nor a list of clips.", _LAYOUTS)
    if not rows:
        raise RequestError(f"There are no clips in {quoted(str(data))}.", _LAYOUTS)
    return rows


def _folder(folder: Path) -> list[DataRow | BadRow]:
    if (folder / "metadata.csv").is_file():
        return _ljspeech(folder / "metadata.csv")
    rows = list(_clips(folder))
    lists = sorted(folder.glob("[!.]*.jsonl"))
    if not lists or any(isinstance(row, DataRow) and row.text for row in rows):
        return rows
    if len(lists) > 1:
        raise RequestError(f"{folder} has several lists: {', '.join(p.name for p in lists[:20])}.", "Name one of them.")
    return _lines(lists[0], _json_row)


def _clips(folder: Path) -> Iterator[DataRow | BadRow]:
    unreadable: list[OSError] = []
    for parent, names in storage.walk(folder, unreadable.append):
        present = set(names)
        for audio in (parent / name for name in names):
            if audio.suffix.lower() not in AUDIO_SUFFIXES:
                continue
            beside = [audio.stem + spelt for suffix in _TRANSCRIPT_SUFFIXES for spelt in (suffix, suffix.upper())]
            texts = (read_text(audio.with_name(name)) for name in beside if name in present)
            try:
                yield DataRow(audio=audio, text=next(filter(str.strip, texts), ""))
            except RequestError as error:
                yield BadRow(error.message, error.hint)
    yield from (BadRow(f"{quoted(error.filename)} cannot be read: {error.strerror}.") for error in unreadable)


def _lines(path: Path, parse: Callable[[str, Path, str], DataRow | None]) -> list[DataRow | BadRow]:
    rows: list[DataRow | BadRow] = []
    # Not splitlines, which also cuts at separators that a JSON string may hold.
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place = f"{path.name}, line {number}: "
        try:
            if line.strip() and (row := parse(line, path.parent, place)):
                rows.append(row)
        except RequestError as error:
            rows.append(BadRow(place + error.message, error.hint))
    return rows


def _ljspeech(path: Path) -> list[DataRow | BadRow]:
    """Quotes are part of the text. The last column that holds any is the transcript, unless a header says which."""
    header: list[str] = []

    def parse(line: str, folder: Path, place: str) -> DataRow | None:
        name, *columns = (column.strip() for column in line.split("|"))
        if not name or not 1 <= len(columns) <= max(2, len(header)):
            raise RequestError(f"{quoted(line)} is not a row.", "Write ID|TEXT, or ID|TEXT|NORMALISED TEXT.")
        if not header and name.lower() in ("id", "audio_file", "file_name") and "text" in columns:
            header.extend(columns)
            return None
        text = dict(zip(header, columns, strict=False)).get("text", "") if header else columns[-1] or columns[0]
        suffixes = ("",) if name.lower().endswith(AUDIO_SUFFIXES) else AUDIO_SUFFIXES
        places = [parent / (name + suffix) for suffix in suffixes for parent in (folder / "wavs", folder)]
        return DataRow(audio=_first_present(places), text=text, place=place)

    return _lines(path, parse)


def _json_row(line: str, folder: Path, place: str) -> DataRow:
    hint = 'Write one object a line, as in: {"audio_path": "a.wav", "text": "Hello."}'
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise RequestError(f"{quoted(line)} is not a JSON object.", hint)
    for key in ("audio_path", "text", "language_id"):
        if not isinstance(record.get(key), str | None):
            raise RequestError(f"{key} cannot be {quoted(record[key])}.", hint)
    # JSON can spell half of a surrogate pair, which no tokenizer takes.
    labels = {key: value.encode(errors="replace").decode() for key, value in record.items() if isinstance(value, str)}
    if not labels.pop("audio_path", None):
        raise RequestError("The row has no audio_path.", hint)
    # Upstream reads a relative path from the working folder.
    audio = _first_present([folder / record["audio_path"], Path(record["audio_path"])])
    text, language = labels.pop("text", ""), labels.pop("language_id", None)
    return DataRow(audio=audio, text=text, language=language or None, labels=labels, place=place)


def _first_present(paths: list[Path]) -> Path:
    return next(filter(os.path.isfile, paths), paths[0])
