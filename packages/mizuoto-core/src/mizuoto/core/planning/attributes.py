"""Voice attributes, in any letter case, English or Chinese."""

import re

from mizuoto.core import codes
from mizuoto.core.errors import RequestError, nearest, quoted
from mizuoto.core.models.catalogue import Model
from mizuoto.core.planning.request import listed


def split_attributes(given: object) -> list[str]:
    items = listed("attributes", given, str, "a string")
    return [value for item in items for part in re.split("[,，、]", item) if (value := " ".join(part.split()))]


def resolve_attributes(values: list[str], model: Model) -> dict[str, str]:
    """Group to value, as the manifest spells them."""
    variant = model.variant
    groups = {value: group for group, members in variant.design_attributes.items() for value in members}
    spellings = {value.casefold(): value for value in groups}
    spellings |= {alias.casefold(): value for alias, value in variant.attribute_aliases.items()}
    chosen: dict[str, str] = {}
    for given in values:
        value = spellings.get(given.casefold())
        if value is None:
            raise _unknown(given, list(spellings), model)
        group = groups[value]
        rivals = {group, *(other for members in variant.exclusive_attributes if group in members for other in members)}
        if clash := next((chosen[other] for other in rivals if chosen.get(other, value) != value), None):
            raise RequestError(
                f"The attributes {clash!r} and {given!r} cannot be used together.", "Choose one of them."
            )
        chosen[group] = value
    return chosen


def valid_attributes(model: Model) -> str:
    groups = model.variant.design_attributes
    return "Its attributes are: " + "; ".join(f"{group}: {', '.join(values)}" for group, values in groups.items()) + "."


def _unknown(given: str, spellings: list[str], model: Model) -> RequestError:
    match = nearest(given, spellings, cutoff=0.75) or next(
        (s for s in spellings if given.casefold() in s.split()), None
    )
    if match or (given.isascii() and " " not in given):
        hint = (f"Did you mean {match!r}? " if match else "") + valid_attributes(model)
        return RequestError(f"{model.id} has no attribute {quoted(given)}.", hint)
    message = f"{model.id} cannot follow a free description such as {quoted(given)}."
    return RequestError(message, valid_attributes(model), codes.CAPABILITY_NOT_SUPPORTED)
