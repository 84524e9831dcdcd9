"""The entry points of what is installed above core, read once per process and without importing any."""

import os
import sys
from functools import cache
from typing import NamedTuple

ENGINES = "mizuoto.engines"
RUNTIMES = "mizuoto.runtimes"
COMMANDS = "mizuoto.commands"
TRANSCRIBERS = "mizuoto.transcribers"


class Plugin(NamedTuple):
    group: str
    name: str
    target: str
    #: The distribution's `.dist-info` folder.
    metadata_dir: str

    @property
    def distribution(self) -> str:
        stem = os.path.splitext(os.path.basename(self.metadata_dir))[0]  # noqa: PTH119, PTH122
        return stem.partition("-")[0].replace("_", "-").replace(".", "-").lower()


def plugins(group: str) -> list[Plugin]:
    return [plugin for plugin in _scan() if plugin.group == group]


def find_plugin(group: str, name: str) -> Plugin | None:
    """The plug-in that holds a name. Where several claim it, `mizuoto-<name>` wins, then the first by name."""
    claims = [plugin for plugin in plugins(group) if plugin.name == name]
    owner = f"mizuoto-{name.replace('_', '-')}"
    return min(claims, key=lambda plugin: (plugin.distribution != owner, plugin.distribution), default=None)


@cache
def _scan() -> tuple[Plugin, ...]:
    # Importing importlib.metadata costs as much as the rest of `mizuoto --help`, which lists the plug-ins' commands.
    found: dict[tuple[str, str, str], Plugin] = {}
    for folder in sys.path:
        try:
            entries = [entry.path for entry in os.scandir(folder or ".") if entry.name.endswith("-info")]
        except OSError:
            continue
        for metadata_dir in sorted(entries):
            for plugin in _read(metadata_dir):
                found.setdefault((plugin.group, plugin.name, plugin.distribution), plugin)
    return tuple(found.values())


def _read(metadata_dir: str) -> list[Plugin]:
    try:
        with open(f"{metadata_dir}/entry_points.txt", encoding="utf-8") as file:  # noqa: PTH123
            lines = [line.strip() for line in file]
    except (OSError, ValueError):
        return []
    group, found = "", []
    for line in lines:
        if line.startswith("["):
            group = line.strip("[]")
        elif group.startswith("mizuoto.") and "=" in line and not line.startswith("#"):
            name, _, target = line.partition("=")
            found.append(Plugin(group, name.strip(), target.partition("[")[0].replace(" ", ""), metadata_dir))
    return found
