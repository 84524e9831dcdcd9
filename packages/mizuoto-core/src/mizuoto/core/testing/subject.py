"""The installed engine that is being checked."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from mizuoto.core.engines.models import EngineManifest
from mizuoto.core.engines.registry import EngineRegistry
from mizuoto.core.errors import MizuotoError, RequestError
from mizuoto.core.inference import BUILTIN, Engine, EngineError, get_engine
from mizuoto.core.plugins import ENGINES, find_plugin
from mizuoto.core.testing.results import CheckFailed

#: An engine's id, its class or an instance.
EngineName = str | Engine | type[Engine]


@dataclass(frozen=True, kw_only=True)
class Subject:
    manifest: EngineManifest
    #: "module:Class".
    target: str
    #: The package that holds the manifest, and its folder.
    package: str
    folder: Path
    data_folder: Path
    distribution: metadata.Distribution

    @property
    def requirements(self) -> list[Requirement]:
        return [Requirement(line) for line in self.distribution.requires or ()]

    def engine(self) -> Engine:
        try:
            return get_engine(self.manifest.id)
        except EngineError as error:
            raise CheckFailed(error.message) from error


def subject_of(engine: EngineName) -> Subject:
    engine_id = engine if isinstance(engine, str) else engine.id
    registry = EngineRegistry()
    try:
        manifest = registry.manifest(engine_id)
    except RequestError:
        raise
    except MizuotoError as error:
        raise CheckFailed(error.message) from error
    plugin = None if engine_id in BUILTIN else find_plugin(ENGINES, engine_id)
    if plugin:
        target, folder = plugin.target, registry.manifest_path(engine_id).parent
        distribution: metadata.Distribution = metadata.Distribution.at(plugin.metadata_dir)
    else:
        registry.require(engine_id)
        target, folder = BUILTIN[engine_id], registry.data_folder(engine_id).with_name(engine_id)
        distribution = metadata.distribution("mizuoto-core")
    return Subject(
        manifest=manifest,
        target=target,
        package=_package_at(folder, target),
        folder=folder,
        data_folder=registry.data_folder(engine_id),
        distribution=distribution,
    )


def _package_at(folder: Path, target: str) -> str:
    names = target.partition(":")[0].split(".")
    depth = next((n for n in range(len(names), 0, -1) if list(folder.parts[-n:]) == names[:n]), 1)
    return ".".join(names[:depth])
