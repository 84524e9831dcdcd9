"""One thread for each engine and device. Requests take turns a few segments at a time, and share batches."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mizuoto.core.engines.models import Capability
from mizuoto.core.models.catalogue import Model
from mizuoto.core.services.failures import cancelled
from mizuoto.core.services.jobs import Job
from mizuoto.core.services.runner import Runner

_IDLE_CHECK_SECONDS = 1.0


def batch_size(model: Model) -> int:
    return model.variant.max_batch if model.variant.can(Capability.BATCH) else 1


class Scheduler:
    def __init__(self, runner: Runner, when_idle: Callable[[], object]) -> None:
        self._runner = runner
        self._when_idle = when_idle
        self._changed = threading.Condition()
        self._waiting: dict[str, list[Job]] = {}
        self._running: dict[str, list[Job]] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._closed = False

    def submit(self, job: Job) -> None:
        resource = job.resident.resource
        with self._changed:
            if self._closed:
                raise cancelled()
            self._waiting.setdefault(resource, []).append(job)
            if not (resource in self._threads and self._threads[resource].is_alive()):  # a fork has no threads
                self._threads[resource] = threading.Thread(
                    target=self._serve, args=[resource], name=resource, daemon=True
                )
                self._threads[resource].start()
            self._changed.notify_all()

    @contextmanager
    def held(self) -> Iterator[None]:
        """No batch is taken meanwhile, so the jobs that this thread submits are all seen at once."""
        with self._changed:
            yield

    def close(self) -> bool:
        """Cancel everything, and wait for the step that is running. False if that step is the caller."""
        with self._changed:
            self._closed = True
            for jobs in (*self._waiting.values(), *self._running.values()):
                for job in jobs:
                    job.ticket.close()
            self._changed.notify_all()
        if threading.current_thread() in self._threads.values():  # the garbage collector can call from any thread
            return False
        for thread in self._threads.values():
            thread.join()
        return True

    def _serve(self, resource: str) -> None:
        while not self._closed:
            with self._changed:
                self._running[resource] = []
                self._changed.wait_for(lambda: self._waiting[resource] or self._closed, _IDLE_CHECK_SECONDS)
                self._running[resource] = _take_batch(self._waiting[resource])
            if self._running[resource]:
                self._runner.run(self._running[resource])
            self._when_idle()


def _take_batch(waiting: list[Job]) -> list[Job]:
    """The oldest job, and whichever others fit in with it."""
    waiting[:] = [job for job in waiting if not job.ticket.cancelled]
    if not waiting:
        return []
    first = waiting.pop(0)
    batch, room = [first], batch_size(first.resident.model) - len(first.utterances)
    passed_over = {first.ticket}  # a request's next job would only delay this one
    for job in list(waiting) if first.batch_key is not None else ():
        fits = job.resident is first.resident and job.batch_key == first.batch_key and len(job.utterances) <= room
        if fits and job.ticket not in passed_over:
            waiting.remove(job)
            batch.append(job)
            room -= len(job.utterances)
        passed_over.add(job.ticket)
    return batch
