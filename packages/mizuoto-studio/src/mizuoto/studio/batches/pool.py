"""Handing micro-batches to a cluster's workers, and to others when one dies."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from mizuoto.core import MizuotoError, Plan, Progress, RequestError, codes
from mizuoto.studio.batches.checking import Task
from mizuoto.studio.batches.cluster import Layout, lay_out
from mizuoto.studio.batches.speaking import Outcome
from mizuoto.studio.batches.worker import Worker, release
from mizuoto.studio.errors import located
from mizuoto.studio.requests import Run

#: How often workers may die on one micro-batch, or in a row while they load, before that is taken for the cause.
_TRIES = 3

Finished = tuple[Sequence[Task], Sequence[Plan], Sequence[Outcome]]


@dataclass
class _Group:
    tasks: Sequence[Task]
    deaths: int = 0


@dataclass(frozen=True)
class _Call:
    worker: Any
    #: None while the worker loads its models.
    group: _Group | None = None
    plans: Sequence[Plan] = ()


class Pool:
    def __init__(
        self,
        run: Run,
        groups: Sequence[Sequence[Task]],
        plans_of: Callable[[Sequence[Task]], list[Plan]],
        format: str,
        workers: int | None,
    ) -> None:
        self._run = run
        self._plans_of = plans_of
        self._format = format
        self._waiting = deque(map(_Group, groups))
        #: A plan for each model.
        self._samples = plans_of(list({group[0].kind.model: group[0] for group in groups}.values()))
        self._layout = self._laid_out(workers)
        self._calls: dict[Any, _Call] = {}
        self._idle: list[Any] = []
        self._failed_starts = 0
        self.deaths = 0

    def speak(self, tick: Callable[[], None]) -> Generator[Finished, None, None]:
        """Work goes only to a worker that is ready, so none waits on a machine that never comes."""
        try:
            for _ in range(min(self._layout.workers, len(self._waiting))):
                self._start()
            has_begun = False
            while self._waiting or any(call.group for call in self._calls.values()):
                while self._waiting and self._idle:
                    group, has_begun = self._waiting.popleft(), True
                    plans = self._plans_of(group.tasks)
                    worker = self._idle.pop()
                    self._calls[worker.speak.remote(plans, self._format)] = _Call(worker, group, plans)
                if has_begun:
                    tick()
                else:
                    self._run.report(Progress("starting", detail="workers"))
                for reference in ray.wait(list(self._calls), timeout=0.5)[0]:
                    yield from self._ended(reference)
        finally:
            for worker in (*self._idle, *(call.worker for call in self._calls.values())):
                ray.kill(worker)

    def _laid_out(self, workers: int | None) -> Layout:
        list_nodes: Any = ray.nodes  # it has no annotations
        nodes = [node["Resources"] for node in list_nodes() if node["Alive"]]
        has_gpus = any(node.get("GPU") for node in nodes)
        devices = {
            plan.device for plan in self._samples if "cuda" in self._run.tts.engines.get(plan.origin.engine).devices
        }
        if numbered := [device for device in devices if device.startswith("cuda:")]:
            raise RequestError(f"Ray chooses each worker's GPU, so it cannot be {numbered[0]}.", "Use --device cuda.")
        if "cuda" in devices and not has_gpus:
            raise RequestError("The Ray cluster has no GPU.", "Use --device cpu.", codes.DEVICE_UNAVAILABLE)
        return lay_out(nodes, workers, on_gpus=has_gpus and not devices.isdisjoint(("auto", "cuda")))

    def _start(self) -> None:
        resources = {"num_cpus": self._layout.cpus, "num_gpus": self._layout.gpus, "scheduling_strategy": "SPREAD"}
        actor: Any = ray.remote(Worker)
        worker = actor.options(**resources).remote()
        self._calls[worker.prepare.remote(self._samples, self._run.download, release())] = _Call(worker)

    def _ended(self, reference: Any) -> Generator[Finished, None, None]:
        call = self._calls.pop(reference)
        try:
            answer = ray.get(reference)
        except RayError as error:
            ray.kill(call.worker)
            yield from self._lost(call, str(error).strip().rpartition("\n")[2][:300])
            self._start()
            return
        self._idle.append(call.worker)
        if isinstance(answer, MizuotoError):
            with located("On a Ray worker"):
                raise answer
        if call.group:
            yield call.group.tasks, call.plans, answer
        else:
            self._failed_starts = 0

    def _lost(self, call: _Call, reason: str) -> Generator[Finished, None, None]:
        self.deaths += 1
        group = call.group
        if group is None:
            self._failed_starts += 1
            if self._failed_starts >= _TRIES * self._layout.workers:
                hint = "Every machine needs mizuoto-studio, the engine, and memory enough for the model."
                raise MizuotoError(f"Ray's workers die as they start: {reason}", hint)
        elif group.deaths + 1 < _TRIES:
            self._waiting.appendleft(_Group(group.tasks, group.deaths + 1))
        elif len(group.tasks) > 1:  # one row may be what kills them, and must not take its mates with it
            self._waiting.extend(_Group([task]) for task in group.tasks)
        else:
            error = MizuotoError(f"{_TRIES} workers died on this row: {reason}", "Check their memory, and Ray's logs.")
            yield group.tasks, call.plans, [error]
