"""What a real cluster is too slow to show in a test: workers that keep dying. Ray is a stand-in here."""

import sys
from functools import partial
from types import SimpleNamespace

import pytest

from mizuoto.core import MizuotoError
from mizuoto.studio import batch
from mizuoto.studio.batches import cluster, worker


class RayError(Exception):
    pass


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    def start():
        actor = worker.Worker()
        calls = {name: partial(partial, getattr(actor, name)) for name in ("prepare", "speak")}
        return SimpleNamespace(actor=actor, **{name: SimpleNamespace(remote=call) for name, call in calls.items()})

    ray = SimpleNamespace(
        is_initialized=lambda: True,
        nodes=lambda: [{"Alive": True, "Resources": {"CPU": 2}}] * 2,
        remote=lambda _: SimpleNamespace(options=lambda **_: SimpleNamespace(remote=start)),
        wait=lambda calls, timeout: (calls[:1], calls[1:]),
        get=lambda call: call(),
        kill=lambda handle: handle.actor._tts.close(),
    )
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setitem(sys.modules, "ray.exceptions", SimpleNamespace(RayError=RayError))
    monkeypatch.setattr(cluster, "find_spec", lambda name: True)
    sys.modules.pop("mizuoto.studio.batches.pool", None)
    yield
    sys.modules.pop("mizuoto.studio.batches.pool", None)


def test_a_row_that_kills_workers_takes_no_other_with_it(tts, monkeypatch):
    speak = worker.Worker.speak

    def dying(self, plans, format):
        if any(plan.segments[0].text == "Boom." for plan in plans):
            raise RayError("The actor died.")
        return speak(self, plans, format)

    monkeypatch.setattr(worker.Worker, "speak", dying)
    result = batch(tts, ["One.", "Boom.", "Two.", "Three.", "Six."], "out", model="dummy/batch", ray="auto")
    assert (result.spoken, [row.text for row in result.failed]) == (4, ["Boom."])
    assert "3 workers died" in result.failed[0].error["message"]


def test_workers_that_never_start_end_the_job(tts, monkeypatch):
    def dying(*arguments):
        raise RayError("No module named 'mizuoto'")

    monkeypatch.setattr(worker.Worker, "prepare", dying)
    with pytest.raises(MizuotoError, match="die as they start: No module named"):
        batch(tts, ["One."], "out", ray="auto")


def test_a_worker_of_another_release_is_refused(tts, monkeypatch):
    prepare = worker.Worker.prepare
    monkeypatch.setattr(worker.Worker, "prepare", lambda self, plans, download, _: prepare(self, plans, download, "9"))
    with pytest.raises(MizuotoError, match="On a Ray worker: It has mizuoto-core"):
        batch(tts, ["One."], "out", ray="auto")
