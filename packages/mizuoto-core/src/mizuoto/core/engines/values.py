"""Checking a value against a manifest's setting."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

from mizuoto.core.engines.models import Setting
from mizuoto.core.errors import RequestError, quoted, suggest

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def allowed(setting: Setting) -> str:
    """What a setting admits, in words."""
    if setting.choices:
        return "one of " + ", ".join(setting.choices)
    words = {"float": "a number", "int": "a whole number", "bool": "true or false"}.get(setting.type or "", "text")
    bounds = []
    if setting.min is not None:
        bounds.append(f"{'above' if setting.exclusive_min else 'at least'} {setting.min:.12g}")
    if setting.max is not None:
        bounds.append(f"at most {setting.max:.12g}")
    return ", ".join([words, " and ".join(bounds)]) if bounds else words


def checked(name: str, setting: Setting, given: object) -> Any:
    """The value in the setting's type. Text is parsed, as it comes from a command line or a form."""
    value = _convert(setting.type, given)
    if value is not None and _in_range(setting, value):
        return value
    hint = suggest(given, setting.choices) if setting.choices else f"Give {allowed(setting)}."
    raise RequestError(f"{name} cannot be {quoted(given)}.", hint)


def with_defaults(
    settings: Mapping[str, Setting], given: object, example: str, refusal: Callable[[Any], RequestError]
) -> dict[str, Any]:
    """A request's `params`, checked, over the settings' defaults. `refusal` makes the error for an unknown name."""
    if not isinstance(given, Mapping | None):
        raise RequestError(f"params cannot be {quoted(given)}.", f"Give a dict, such as {example}.")
    values = {name: setting.default for name, setting in settings.items() if setting.default is not None}
    for name, value in (given or {}).items():
        if name not in settings:
            raise refusal(name)
        if value is not None:
            values[name] = checked(name, settings[name], value)
    return values


def _convert(kind: str | None, given: object) -> Any:
    if kind == "bool":
        return _TRUTH.get(str(given).strip().lower())
    if kind == "str":
        return given if isinstance(given, str) else None
    if isinstance(given, bool) or not isinstance(given, str | numbers.Real):
        return None
    try:
        number = float(given)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number) or (kind == "int" and not number.is_integer()):
        return None
    return int(number) if kind == "int" else number


def _in_range(setting: Setting, value: Any) -> bool:
    if isinstance(value, str | bool):
        return not setting.choices or value in setting.choices
    low = setting.min is None or value > setting.min or (value == setting.min and not setting.exclusive_min)
    return low and (setting.max is None or value <= setting.max)
