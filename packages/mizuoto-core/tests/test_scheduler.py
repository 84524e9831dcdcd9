import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mizuoto.core import MizuotoError
from mizuoto.core.inference import AudioChunk, EngineError, Unsupported

BATCHED = {
    "variant": 'capabilities = ["auto_voice", "batch", "speed", "seed", "stream_audio"]\nmax_batch = 4',
    "rest": "[params.speed]\ndefault = 1.0\n[params.top_k]\ndefault = 1",
}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def queued(toy, tts):
    """Runs requests that all wait in the queue before any starts. Returns their outcomes and the engine's batches."""

    def run(requests, synthesize=None):
        gate = threading.Event()

        def gated(task, ctx):
            assert gate.wait(30)
            return (synthesize or engine.noise)(task, ctx)

        engine = toy(gated, **BATCHED)
        waiting = tts._parts.tts._scheduler._waiting
        with ThreadPoolExecutor(len(requests) + 1) as pool:
            pool.submit(tts.speak, "Blocker.", model="toy/default")
            until(lambda: engine.tasks)
            futures = []
            for text, options in requests:
                futures.append(pool.submit(tts.speak, text, model="toy/default", seed=1, **options))
                until(lambda: len(waiting["engine:toy:cpu"]) == len(futures))
            gate.set()
        return [f.exception() or f.result() for f in futures], [[r.text for r in t.rows] for t in engine.tasks[1:]]

    return run


def test_compatible_requests_share_a_batch_and_sound_as_they_do_alone(queued, tts):
    requests = [("A.", {}), ("B.", {"raw": True}), ("C.", {"params": {"speed": 2}}), ("D.", {"params": {"top_k": 2}})]
    requests += [("E.", {"language": "de"}), ("F.", {}), ("G.", {})]
    results, batches = queued(requests)
    assert batches == [["A.", "C.", "E.", "F."], ["B."], ["D."], ["G."]]
    for (text, options), result in zip(requests, results, strict=True):
        np.testing.assert_array_equal(result.samples, tts.speak(text, model="toy/default", seed=1, **options).samples)


def two_halves(task, ctx, fails):
    for index in range(len(task.rows)):
        yield AudioChunk(ctx.for_row(index).rng.uniform(-0.3, 0.3, 500).astype(np.float32), 16000, task.segment + index)
    if error := fails(task):
        raise error
    for index in range(len(task.rows)):
        yield AudioChunk(ctx.for_row(index).rng.uniform(-0.3, 0.3, 500).astype(np.float32), 16000, task.segment + index)


def test_one_requests_failure_is_not_its_batch_mates(queued, tts):
    def fails(task):
        return any(row.text == "Bad." for row in task.rows) and ValueError("no good")

    (good, bad), _ = queued([("Good.", {}), ("Bad.", {})], lambda task, ctx: two_halves(task, ctx, fails))
    assert (bad.code, "no good" in bad.message) == ("engine_failed", True)
    np.testing.assert_array_equal(good.samples, tts.speak("Good.", model="toy/default", seed=1).samples)


def test_out_of_memory_halves_the_batch_and_changes_no_sample(queued, tts):
    def fails(task):
        return len(task.rows) > 1 and MemoryError()

    results, batches = queued([(f"{name}.", {}) for name in "ABCD"], lambda task, ctx: two_halves(task, ctx, fails))
    assert [len(batch) for batch in batches] == [4, 2, 1, 1, 2, 1, 1]
    np.testing.assert_array_equal(results[3].samples, tts.speak("D.", model="toy/default", seed=1).samples)


def test_a_long_request_sends_its_first_segment_alone_and_then_batches(toy, tts):
    engine = toy(**BATCHED)
    tts.speak("One. Two. Three. Four. Five. Six. Seven.", model="toy/default")
    assert [(task.segment, len(task.rows)) for task in engine.tasks] == [(0, 1), (1, 4), (5, 2)]


def test_threads_each_get_their_own_audio_and_never_overlap_in_the_engine(toy, tts):
    inside = threading.Lock()

    def alone(task, ctx):
        assert inside.acquire(blocking=False)
        time.sleep(0.001)
        yield from engine.noise(task, ctx)
        inside.release()

    engine = toy(alone, **BATCHED)

    def speak(seed):
        return tts.speak("One. Two. Three.", model="toy/default", seed=seed).samples

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(speak, range(40)))
    assert len(engine.specs) == 1
    for seed, samples in enumerate(together):
        np.testing.assert_array_equal(samples, speak(seed))


def test_a_reader_that_stops_holds_up_nobody(toy, tts):
    engine = toy()
    stalled = tts.stream("Sentence here. " * 40, model="toy/default")
    next(stalled)
    tts.speak("Next please.", model="toy/default")
    assert len(engine.tasks) == 3
    list(stalled)
    assert len(stalled.segments) == 40


@pytest.mark.parametrize("how", ["close", "drop", "event"])
def test_work_stops_within_a_step(toy, tts, how):
    stopped, steps = threading.Event(), []

    def endless(task, ctx):
        while task.text != "Next.":
            ctx.check_cancel()
            steps.append(task.text)
            if len(steps) == 1:
                yield AudioChunk(np.full(800, 0.1, np.float32), 16000)
            else:
                assert stopped.wait(30)

    toy(endless, variant='capabilities = ["auto_voice", "stream_audio"]')
    stream = tts.stream("First. Second. Third.", model="toy/default", cancel=(cancel := threading.Event()))
    next(stream)
    until(lambda: len(steps) == 2)
    if how == "drop":
        del stream
    elif how == "close":
        stream.close()
    else:
        cancel.set()
    stopped.set()
    tts.speak("Next.", model="toy/default")
    assert steps == ["First.", "First."]
    if how == "event":
        with pytest.raises(MizuotoError, match="cancelled"):
            next(stream)


def test_closing_cancels_what_is_running(tts):
    started = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        options = {"params": {"step_seconds": 0.05}, "on_progress": lambda progress: started.set()}
        future = pool.submit(tts.speak, "word " * 5000, model="dummy/default", **options)
        assert started.wait(30)
        tts.close()
        assert future.exception().code == "cancelled"


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (Unsupported("No singing."), "capability_not_supported", "No singing."),
        (EngineError("Cut short.", {"hint": "Run: mend"}, "model_corrupt"), "model_corrupt", "Run: mend"),
        (MemoryError(), "out_of_memory", "--dtype"),
        (KeyError("x"), "engine_failed", "KeyError"),
        (SystemExit(3), "engine_failed", "SystemExit"),
        (AudioChunk(np.array([np.nan], np.float32), 16000), "engine_failed", "not finite"),
        (AudioChunk(np.zeros((2, 9), np.float32), 16000), "engine_failed", "mono"),
        (AudioChunk(np.zeros(9, np.float32), 8000), "engine_failed", "8000 Hz"),
        (np.zeros(9), "engine_failed", "AudioChunk"),
    ],
)
def test_an_engines_faults_become_our_errors_and_it_goes_on(toy, tts, refusal, fault, code, words):
    def faulty(task, ctx):
        if task.text == "Fine.":
            return engine.noise(task, ctx)
        if isinstance(fault, BaseException):
            raise fault
        return [fault]

    engine = toy(faulty)
    error = refusal(tts.speak, "Trouble.", model="toy/default")
    assert (error.code, words in str(error)) == (code, True)
    assert tts.speak("Fine.", model="toy/default").samples.any()
