"""The top-level group: ours and the plug-ins' commands, listed without importing any."""

from importlib import import_module
from typing import Any

import click

from mizuoto.core import codes, plugins
from mizuoto.core.cli.output import JSON_KEY
from mizuoto.core.errors import MizuotoError, RequestError, unknown

#: Each is `command` in the module of its name.
_OWN = {
    "speak": "Turn text into speech.",
    "model": "List, download, import, verify and remove models.",
    "voice": "Keep voices by name.",
    "engine": "List and inspect engines, or write a new one.",
    "licence": "Read and accept an engine's licence.",
    "train": "Fine-tune a model on your recordings.",
    "config": "Read and change settings.",
    "doctor": "Check the installation, and say how to mend it.",
}
#: Commands of our other distributions: the summary, the workspace's extra and the distribution.
_ELSEWHERE = {
    "narrate": ("Read a book, a script or subtitles.", "studio", "mizuoto-studio"),
    "batch": ("Speak a list of texts, each to its own file.", "studio", "mizuoto-studio"),
    "serve": ("Start the HTTP server and its web page.", "server", "mizuoto-server"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_summaries())

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_summaries().items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = "licence" if cmd_name == "license" else cmd_name
        if name in _OWN:
            return with_json(import_module(f"mizuoto.core.cli.{name}").command)
        if plugin := plugins.find_plugin(plugins.COMMANDS, name):
            return with_json(_imported(plugin))
        if ctx.resilient_parsing:  # the shell is completing a word
            return None
        if name in _ELSEWHERE:
            from mizuoto.core.install import install_command

            _, extra, distribution = _ELSEWHERE[name]
            hint = f"Run: {install_command(extra, distribution)}"
            raise RequestError(f"`mizuoto {name}` needs {distribution}.", hint, codes.DEPENDENCY_MISSING)
        raise unknown("command", name, _summaries())


def with_json(command: click.Command) -> click.Command:
    """Give a command and all below it `--json`, so that none can lack it."""

    def remember(ctx: click.Context, option: click.Parameter, value: Any) -> None:
        ctx.meta[JSON_KEY] = value or ctx.meta.get(JSON_KEY, False)

    if not any("--json" in parameter.opts for parameter in command.params):
        flag = click.Option(
            ["--json"], is_flag=True, expose_value=False, callback=remember, help="Print one JSON value."
        )
        command.params.append(flag)
    for below in getattr(command, "commands", {}).values():
        with_json(below)
    return command


def _summaries() -> dict[str, str]:
    found = {plugin.name: f"From {plugin.distribution}." for plugin in plugins.plugins(plugins.COMMANDS)}
    known = {name: text if name in found else f"{text} (not installed)" for name, (text, _, _) in _ELSEWHERE.items()}
    return _OWN | known | {name: text for name, text in found.items() if name not in _OWN and name not in known}


def _imported(plugin: plugins.Plugin) -> click.Command:
    module, _, name = plugin.target.partition(":")
    try:
        command = getattr(import_module(module), name)
        if not isinstance(command, click.Command):
            raise TypeError(f"{plugin.target} is not a click command")
    except (Exception, SystemExit) as error:
        message = f"The command {plugin.name!r} of {plugin.distribution} cannot be loaded: {error}."
        raise MizuotoError(message, "Run: mizuoto doctor", codes.DEPENDENCY_MISSING) from error
    return command
