"""Models in memory: loaded once, kept, and let go when idle."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mizuoto.core import storage
from mizuoto.core.engines.registry import EngineRegistry
from mizuoto.core.inference import Engine, LoadedEngine, LoadSpec, RequestContext, Runtime, get_engine, get_runtime
from mizuoto.core.models.catalogue import Catalogue, Model
from mizuoto.core.models.store import ModelStore, OnProgress
from mizuoto.core.planning.plan import Placement
from mizuoto.core.services.failures import engine_errors


@dataclass(eq=False, kw_only=True)
class Resident:
    """A model at one placement. It outlives its weights, which are loaded again when next needed."""

    model: Model
    engine: Engine
    runtime: Runtime
    spec: LoadSpec
    loaded: LoadedEngine | None = None
    #: Loaded on request, and so never unloaded for being idle.
    pinned: bool = False
    last_used: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def resource(self) -> str:
        return f"engine:{self.model.manifest.id}:{self.spec.device}"

    @property
    def weights(self) -> str | None:
        return self.model.receipt.fingerprint if self.model.receipt else None


class RuntimeService:
    def __init__(self, home: Path, catalogue: Catalogue, registry: EngineRegistry, store: ModelStore) -> None:
        self._home = home
        self._catalogue = catalogue
        self._registry = registry
        self._store = store
        self._runtimes: dict[str, Runtime] = {}
        self._residents: dict[str, Resident] = {}
        self._lock = threading.Lock()

    def require(self, model: Model, *, download: bool) -> bool:
        """Raise unless the model can be run. Says whether it must first be downloaded."""
        self._registry.require(model.manifest.id)
        if download and model.entry.auto_download and not model.imported:
            return not self._store.is_installed(model)
        self._store.require(model)
        return False

    def resident(self, model_id: str, placement: Placement, on_progress: OnProgress, *, download: bool) -> Resident:
        model = self._catalogue.get(model_id)
        if self.require(model, download=download):
            self._store.download(model, on_progress)
            model = self._catalogue.get(model_id)
        with engine_errors(model.id):
            engine, runtime = get_engine(model.manifest.id), self.runtime(model.manifest.runtime)
            resident = Resident(
                model=model, engine=engine, runtime=runtime, spec=self._spec(model, placement, engine, runtime)
            )
        with self._lock:
            return self._residents.setdefault(storage.digest(resident.weights, resident.spec), resident)

    def runtime(self, name: str) -> Runtime:
        """One instance serves all of its engines, so that they share its devices' memory."""
        if name not in self._runtimes:
            self._runtimes.setdefault(name, get_runtime(name))
        return self._runtimes[name]

    @contextmanager
    def loaded(self, resident: Resident, ctx: RequestContext) -> Iterator[LoadedEngine]:
        with resident.lock:
            try:
                if resident.loaded is None:
                    ctx.progress("loading")
                    resident.loaded = self._load(resident, ctx)
                yield resident.loaded
            finally:
                resident.last_used = time.monotonic()

    def loaded_ids(self) -> set[str]:
        return {resident.model.id for resident in self._all() if resident.loaded}

    def unload(self, model_id: str | None = None) -> None:
        """Waits for a task that is running on the model."""
        for resident in self._all():
            if model_id in (None, resident.model.id):
                with resident.lock:
                    _release(resident)

    def unload_idle(self, seconds: float) -> bool:
        """Says whether anything was unloaded."""
        unloaded = False
        for resident in self._all():
            if resident.lock.acquire(blocking=False):
                try:
                    if resident.loaded and not resident.pinned and time.monotonic() - resident.last_used >= seconds:
                        _release(resident)
                        unloaded = True
                finally:
                    resident.lock.release()
        return unloaded

    def _all(self) -> list[Resident]:
        with self._lock:
            return list(self._residents.values())

    def _load(self, resident: Resident, ctx: RequestContext) -> LoadedEngine:
        try:
            return resident.engine.load(resident.spec, resident.runtime, ctx)
        except MemoryError:
            if not self.unload_idle(0):
                raise
        return resident.engine.load(resident.spec, resident.runtime, ctx)

    def _spec(self, model: Model, placement: Placement, engine: Engine, runtime: Runtime) -> LoadSpec:
        manifest = model.manifest
        device, dtype = runtime.resolve_device(placement.device, manifest.devices), placement.dtype
        if dtype == "auto":
            dtype = runtime.resolve_dtype((device == "cpu" and engine.auto_dtype(model.folder)) or "auto", device)
            dtype = dtype if dtype in manifest.dtypes else manifest.dtypes[0]
        else:
            dtype = runtime.resolve_dtype(dtype, device)
        assets = {asset.id: self._catalogue.asset_folder(manifest, asset) for asset in model.assets}
        return LoadSpec(
            model_id=model.id,
            # A model without files has no folder, and engines are promised paths that exist.
            model_dir=model.folder if model.receipt else self._registry.manifest_path(manifest.id).parent,
            variant=model.entry.variant,
            device=device,
            dtype=dtype,
            options={**placement.options, "assets": assets},
            cache_dir=model_cache(self._home, model.id),
        )


def model_cache(home: Path, model_id: str) -> Path:
    return home / "cache" / "models" / model_id


def _release(resident: Resident) -> None:
    loaded, resident.loaded, resident.pinned = resident.loaded, None, False
    if loaded:
        # The memory goes with the last reference, whatever an engine's own clean-up does.
        with suppress(Exception):
            loaded.close()
        with suppress(Exception):
            resident.runtime.release(loaded)
