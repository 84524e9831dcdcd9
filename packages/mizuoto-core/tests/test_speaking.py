import threading
import time

import numpy as np
import pytest

from mizuoto.core import Mizuoto
from mizuoto.core.inference import AudioChunk

MODELS = [f"dummy/{name}" for name in ("default", "clone", "speakers", "batch", "stream", "long")]
TEXT = "Red comes first. Green follows it closely.\n\nBlue ends it. Or so they say."


def samples_of(speech, index):
    segment = speech.segments[index]
    return speech.samples[round(segment.start * speech.sample_rate) : round(segment.end * speech.sample_rate)]


@pytest.mark.parametrize("model", MODELS)
def test_speak_is_stream_joined_and_the_reported_seed_repeats(tts, model, capfd):
    speech = tts.speak(TEXT, model=model)
    streamed = np.concatenate([chunk.samples for chunk in tts.stream(TEXT, model=model, seed=speech.seed)])
    np.testing.assert_array_equal(streamed, speech.samples)
    assert streamed.dtype == np.float32
    assert not np.array_equal(tts.speak(TEXT, model=model, seed=speech.seed + 1).samples, speech.samples)
    assert speech.segments[-1].end == pytest.approx(speech.duration)
    assert capfd.readouterr() == ("", "")


def test_an_edit_leaves_the_other_segments_alone(tts):
    before = tts.speak("First words. Last words.", model="dummy/batch", seed=3)
    after = tts.speak("A new start. With more. Last words.", model="dummy/batch", seed=3)
    np.testing.assert_array_equal(samples_of(before, -1), samples_of(after, -1))


def test_raw_is_the_engines_own_output_from_the_seed_itself(toy, tts):
    engine = toy()
    speech = tts.speak("It costs $5.  Two\nlines.", model="toy/default", seed=9, raw=True)
    np.testing.assert_array_equal(speech.samples, np.random.default_rng(9).uniform(-0.3, 0.3, 1600).astype(np.float32))
    assert [(task.text, task.raw) for task in engine.tasks] == [("It costs $5.  Two\nlines.", True)]


def test_segments_are_levelled_and_joined_without_clicks(toy, tts):
    toy(lambda task, ctx: [AudioChunk(np.full(8000, 0.8 if "Loud" in task.text else 0.02, np.float32), 16000)])
    speech = tts.speak("Loud one. Faint one.", model="toy/default")
    assert samples_of(speech, 0).max() == pytest.approx(samples_of(speech, 1).max(), rel=0.01)
    assert np.abs(np.diff(speech.samples, prepend=0, append=0)).max() < 0.003
    assert len(samples_of(speech, 1)) == 8000


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("arrives", [False, True])
def test_a_pause_is_exact_silence(tts, model, arrives):
    text = "Breathe in. [pause 2s] Breathe out. [pause 500ms]"
    speech = tts.speak(iter(text) if arrives else text, model=model, sample_rate=16000)
    first, second = speech.segments
    assert (first.text, second.text) == ("Breathe in.", "Breathe out.")
    assert (second.start - first.end, speech.duration - second.end) == pytest.approx((2, 0.5), abs=1e-9)
    assert not speech.samples[round(first.end * 16000) : round(second.start * 16000)].any()


def test_text_with_nothing_to_say_is_a_short_silence(tts):
    speech = tts.speak("...", model="dummy/default")
    assert (speech.duration, speech.samples.any(), len(speech.warnings)) == (0.25, False, 1)


def test_a_duration_is_that_of_the_whole(tts):
    assert tts.speak(TEXT, model="dummy/batch", params={"duration": 6}).duration == pytest.approx(6, abs=0.01)


def test_resampling_keeps_length_and_pitch(tts, pitch_of):
    own, other = (tts.speak(TEXT, model="dummy/stream", seed=1, sample_rate=rate) for rate in (None, 44100))
    assert other.duration == pytest.approx(own.duration, abs=0.001)
    assert pitch_of(other.samples, 44100) == pytest.approx(pitch_of(own.samples), abs=1)


def test_a_streaming_engines_audio_leaves_before_its_sentence_ends(toy, tts):
    heard = threading.Event()

    def synthesize(task, ctx):
        yield AudioChunk(np.full(800, 0.1, np.float32), 16000)
        assert heard.wait(20)
        yield AudioChunk(np.full(800, 0.1, np.float32), 16000)

    toy(synthesize, variant='capabilities = ["auto_voice", "stream_audio"]')
    stream = tts.stream("One long sentence.", model="toy/default")
    first = next(stream)
    heard.set()
    assert len(first.samples) + sum(len(chunk.samples) for chunk in stream) == 1600


@pytest.mark.parametrize(("model", "opening"), [("dummy/default", "Here is one. And "), ("dummy/stream", "Here is ")])
def test_audio_comes_before_arriving_text_has_ended(tts, model, opening):
    heard = threading.Event()

    def pieces():
        yield opening
        assert heard.wait(20)
        yield "the rest."

    stream = tts.stream(pieces(), model=model)
    next(stream)
    heard.set()
    list(stream)
    assert " ".join(segment.text for segment in stream.segments) == f"{opening}the rest."


def test_text_in_pieces_sounds_like_the_whole(tts):
    np.testing.assert_array_equal(*(tts.speak(t, model="dummy/batch", seed=1).samples for t in (TEXT, iter(TEXT))))


def test_arriving_text_keeps_within_the_budget(tts):
    text = "word " * 200 + "x" * 700
    segments = tts.speak(iter([text[:400], *text[400:]]), model="dummy/stream", params={"speed": 4}).segments
    assert max(len(segment.text) for segment in segments) <= 300
    assert "".join(segment.text for segment in segments).replace(" ", "") == text.replace(" ", "")


def test_an_error_of_the_text_source_is_the_callers_own(tts):
    def pieces():
        yield "Fine so far. "
        raise ConnectionError

    with pytest.raises(ConnectionError):
        tts.speak(pieces(), model="dummy/default")


@pytest.mark.parametrize("model", ["dummy/clone", "dummy/long"])
def test_an_invented_voice_is_carried_and_can_be_kept(tts, pitch_of, model):
    speech = tts.speak("Part one begins.\n\nPart two begins.\n\n" + TEXT, model=model, seed=5)
    pitches = [pitch_of(samples_of(speech, index)) for index in range(len(speech.segments))]
    assert max(pitches) - min(pitches) < 5
    assert abs(pitch_of(tts.speak("Part two begins.", model=model, seed=5).samples) - pitches[0]) > 10
    tts.voices.add("narrator", speech.takes)
    assert pitch_of(tts.speak("Later on.", model=model, voice="Narrator").samples) == pytest.approx(pitches[0], abs=5)


def test_each_invented_speaker_is_carried(tts):
    lines = [
        f"<|speaker:{number}|>This line is long enough to last for more than three whole seconds."
        for number in (0, 1, 0)
    ]
    takes = tts.speak(" [pause 1s] ".join(lines), model="dummy/long").takes
    assert [take.transcript for take in takes] == lines[:2]


def test_progress_comes_on_the_readers_thread(tts):
    seen = []
    tts.speak(TEXT, model="dummy/default", on_progress=lambda progress: seen.append((progress, threading.get_ident())))
    assert {thread for _, thread in seen} == {threading.get_ident()}
    assert {"loading", "generating", "speaking"} == {progress.stage for progress, _ in seen}
    assert seen[-1][0].done == seen[-1][0].total


def test_verify_tries_another_seed_and_reports_what_stays_in_doubt(toy, transcriber, tts):
    engine = toy()
    left = transcriber("It costs", "It costs $4.99.", "Shut", "Shut the", "")
    speech = tts.speak("It costs $4.99. Shut the window.", model="toy/default", seed=1, verify=True)
    assert (left, len(engine.tasks)) == ([], 5)
    assert [segment.missing for segment in speech.segments] == [(), ("window",)]
    assert "Shut the window." in speech.warnings[0]
    assert not np.array_equal(samples_of(speech, 0), tts.speak("It costs $4.99.", model="toy/default", seed=1).samples)


def test_a_model_is_loaded_once_until_it_is_unloaded(toy, home, refusal):
    engine = toy(rest="[load_options.threads]\ndefault = 1")
    with Mizuoto() as tts:
        tts.settings.set("engines.toy.load_options.threads", "3")
        tts.load("toy/default")
        tts.speak("One. Two.", model="toy/default")
        assert [spec.options for spec in engine.specs] == [{"threads": 3, "assets": {}}]
        assert engine.specs[0].model_dir.is_dir()
        assert tts.models.get("toy/default").loaded
        tts.unload("toy/default")
        tts.speak("Three.", model="toy/default")
    assert (len(engine.specs), engine.closed) == (2, 2)
    assert "closed" in refusal(tts.speak, "Four.", model="toy/default").message


def test_an_idle_model_is_unloaded_unless_it_was_asked_for(toy, tts):
    engine = toy()
    tts.settings.set("idle_unload_seconds", 0.01)
    tts.load("dummy/default")
    tts.speak("One.", model="toy/default")
    deadline = time.monotonic() + 30
    while not engine.closed and time.monotonic() < deadline:
        time.sleep(0.05)
    assert engine.closed == 1
    assert tts.models.get("dummy/default").loaded
