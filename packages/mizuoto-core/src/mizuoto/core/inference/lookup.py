"""Finding engines and runtimes: built in, or by entry point."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from mizuoto.core import codes
from mizuoto.core.inference.engine import Engine, Runtime
from mizuoto.core.inference.errors import EngineError
from mizuoto.core.inference.plain import PlainRuntime
from mizuoto.core.plugins import ENGINES, RUNTIMES, find_plugin

BUILTIN: Mapping[str, str] = {"dummy": "mizuoto.core.engines.dummy:DummyEngine"}


def import_object(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(import_module(module), name)


def get_engine(engine_id: str) -> Engine:
    """Import an engine and make an instance of it."""
    engine = _instance("engine", engine_id, ENGINES, BUILTIN.get(engine_id))
    if not isinstance(engine, Engine) or getattr(engine, "id", None) != engine_id:
        raise EngineError(
            f"The entry point {engine_id!r} does not name an Engine with that id.",
            {"hint": "Run: mizuoto doctor"},
            codes.ENGINE_NOT_INSTALLED,
        )
    return engine


def get_runtime(name: str) -> Runtime:
    """A new instance of the runtime that a manifest names."""
    return PlainRuntime() if name == "plain" else _instance("runtime", name, RUNTIMES)


def _instance(kind: str, name: str, group: str, builtin: str | None = None) -> Any:
    plugin = None if builtin else find_plugin(group, name)
    target = plugin.target if plugin else builtin
    hint = {"hint": "Run: mizuoto doctor"}
    if target is None:
        raise EngineError(f"The {kind} {name!r} is not installed.", hint, codes.ENGINE_NOT_INSTALLED)
    try:
        return import_object(target)()
    except (Exception, SystemExit) as error:
        message = f"The {kind} {name!r} could not be imported: {type(error).__name__}: {error}."
        raise EngineError(message, hint, codes.ENGINE_NOT_INSTALLED) from error
