"""`mizuoto licence`."""

import dataclasses
import sys

import click

from mizuoto.core import codes
from mizuoto.core.api.client import Mizuoto
from mizuoto.core.api.engines import LicenceInfo
from mizuoto.core.cli.output import note, print_result
from mizuoto.core.errors import RequestError


@click.group("licence")
def command() -> None:
    """Read and accept an engine's licence."""


@command.command()
@click.argument("engine")
def show(engine: str) -> None:
    """Show an engine's licence."""
    engines = Mizuoto().engines
    licence, text = engines.licence(engine), engines.licence_text(engine)
    state = "You have accepted it." if licence.accepted else f"To accept it, run: mizuoto licence accept {engine}"
    result = dataclasses.asdict(licence) | {"engine": engine, "text": text}
    print_result(result, _terms(licence, text) + (f"\n\n{state}" if licence.gated else ""))


@command.command()
@click.argument("engine")
@click.option("-y", "--yes", is_flag=True, help="Accept without being asked.")
def accept(engine: str, yes: bool) -> None:
    """Accept an engine's licence, so that its models can be downloaded and used."""
    engines = Mizuoto().engines
    licence = engines.licence(engine)
    if not licence.accepted and not yes:
        note(_terms(licence, engines.licence_text(engine)))
        click.echo(f"\nDo you accept the {licence.name}? [y/N] ", nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            hint = f"Answer yes, or run: mizuoto licence accept {engine} --yes"
            raise RequestError(f"The {licence.name} was not accepted.", hint, codes.LICENCE_NOT_ACCEPTED)
    licence = engines.accept_licence(engine)
    done = f"Accepted the {licence.name} ({licence.id}@{licence.version})."
    text = done if licence.gated else f"The {licence.name} needs no accepting."
    print_result(dataclasses.asdict(licence) | {"engine": engine}, text, notices=licence.notices)


def _terms(licence: LicenceInfo, text: str | None) -> str:
    body = text or "\n".join([licence.summary.strip(), *licence.notices]).strip()
    address = licence.url and f"The full text is at {licence.url}"
    return "\n\n".join(filter(None, [f"{licence.name} ({licence.id}@{licence.version})", body.strip(), address]))
