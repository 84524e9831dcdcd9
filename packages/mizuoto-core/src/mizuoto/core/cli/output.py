"""What commands print: words for people, or with `--json` one value."""

from collections.abc import Iterable, Sequence

import click

JSON_KEY = "mizuoto.json"


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(JSON_KEY))


def print_json(value: object) -> None:
    import dataclasses
    import json

    def plain(item: object) -> object:
        return dataclasses.asdict(item) if dataclasses.is_dataclass(item) and not isinstance(item, type) else str(item)

    click.echo(json.dumps(value, default=plain, indent=2))


def print_result(value: object, text: str, *, warnings: Iterable[str] = (), notices: Iterable[str] = ()) -> None:
    """End a command: with `--json` print `value`, else `text`. Warnings go to standard error."""
    if wants_json():
        print_json(value)
        return
    for warning in warnings:
        note(f"Warning: {warning}")
    if lines := [line for line in (text, *notices) if line]:
        click.echo(printable("\n".join(lines)))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return "".join(c if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f") else "\ufffd" for c in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def some(values: Sequence[str], most: int = 6) -> str:
    return ", ".join(values[:most]) + (f" and {len(values) - most} more" if len(values) > most else "")
