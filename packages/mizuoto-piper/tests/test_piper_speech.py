import threading
from itertools import pairwise

import numpy as np
import onnx
import pytest

from mizuoto.core.inference import Cancelled, EngineError, RequestContext, Row, SynthesisTask, Voice
from mizuoto.engines.piper import layout, pipeline, surgery

NO_NOISE = {"noise_scale": 0.0, "noise_w_scale": 0.0}
LONG = "When the long winter ended and the roads were open again, the travellers set off toward the city by the sea."
PASSAGE = f"Good morning! {LONG} Did they arrive?"


def assert_close(ours, theirs, tolerance=1e-4):
    assert ours.shape == theirs.shape
    assert theirs.std() > 0.005
    assert np.abs(ours - theirs).max() < tolerance


def chunks_of(loaded, text):
    return list(loaded.synthesize(SynthesisTask(text=text), RequestContext()))


@pytest.mark.parametrize("upsampling", [((8, 4), (4, 2)), ((16, 8),), ((7, 3), (2, 2)), ((11, 5), (8, 2))])
def test_windows_give_the_stock_graphs_samples(make_voice, load, say, stock, upsampling, monkeypatch):
    monkeypatch.setattr(surgery, "_TILE_BYTES", 0)
    monkeypatch.setattr(surgery, "_TILE_IN_REACHES", 3)
    folder = make_voice(upsampling=upsampling)
    loaded = load(folder)
    assert len(chunks_of(loaded, LONG)) > 3
    assert_close(say(loaded, PASSAGE, options=NO_NOISE), stock(folder, PASSAGE))


def test_raw_is_what_piper_gives(make_voice, load, say, stock):
    folder = make_voice()
    ours = say(load(folder), PASSAGE, options=NO_NOISE, raw=True)
    assert_close(ours, stock(folder, PASSAGE, normalize_audio=True))


@pytest.mark.parametrize("oddity", ["global flow", "global vocoder"])
def test_a_graph_that_cannot_be_cut_runs_whole(make_voice, load, say, stock, tmp_path, oddity):
    folder = make_voice(oddity=oddity, speakers=2)
    for _ in ("built", "cached"):
        loaded = load(folder, tmp_path / "cache")
        assert len(chunks_of(loaded, LONG)) == 1
        assert_close(say(loaded, PASSAGE, options=NO_NOISE), stock(folder, PASSAGE))


@pytest.mark.parametrize("oddity", [None, "global vocoder"])
def test_a_seed_repeats_whatever_the_threads(make_voice, load, say, oddity):
    folder = make_voice(oddity=oddity)
    loaded = load(folder, threads=3)
    first = say(loaded, PASSAGE, seed=7)
    assert not np.array_equal(first[:2000], say(loaded, PASSAGE, seed=8)[:2000])
    assert np.array_equal(first, say(loaded, PASSAGE, seed=7))
    assert_close(say(load(folder, threads=1), PASSAGE, seed=7), first, 1e-5)


def test_each_noise_has_its_own_option(make_voice, load, say):
    loaded = load(make_voice())
    assert len({len(say(loaded, LONG, seed, options={"noise_w_scale": 0.0})) for seed in range(4)}) == 1
    assert len({len(say(loaded, LONG, seed, options={"noise_scale": 0.0})) for seed in range(4)}) > 1


def test_noise_is_as_strong_as_the_stock_graphs(make_voice, load, say):
    from piper import PiperVoice, SynthesisConfig

    folder = make_voice()
    loaded, voice = load(folder), PiperVoice.load(folder / "tiny.onnx")
    quiet = say(loaded, LONG, options=NO_NOISE)
    ours = say(loaded, LONG, options={"noise_w_scale": 0.0})
    (theirs,) = voice.synthesize(LONG, SynthesisConfig(noise_w_scale=0, normalize_audio=False))
    assert (ours - quiet).std() == pytest.approx((theirs.audio_float_array - quiet).std(), rel=0.2)


def test_speakers(make_voice, load, say, stock):
    folder = make_voice(speakers=3, default_speaker_id=1)
    loaded = load(folder)
    assert len(chunks_of(loaded, LONG)) > 3
    assert_close(say(loaded, LONG, options=NO_NOISE), stock(folder, LONG, speaker_id=1))
    assert_close(
        say(loaded, LONG, options=NO_NOISE, voice=Voice(speaker="speaker2")), stock(folder, LONG, speaker_id=2)
    )
    with pytest.raises(EngineError, match="no speaker 'ann'"):
        say(loaded, LONG, voice=Voice(speaker="ann"))


def test_speed_divides_the_length_scale(make_voice, load, say, stock):
    folder = make_voice()
    loaded = load(folder)
    assert_close(say(loaded, LONG, options=NO_NOISE, params={"speed": 2.0}), stock(folder, LONG, length_scale=0.55))
    slow = say(loaded, LONG, options=NO_NOISE | {"length_scale": 2.0}, params={"speed": 0.25})
    assert_close(slow, stock(folder, LONG, length_scale=8.0))


def test_rows_come_in_order_and_as_they_would_alone(make_voice, load, say):
    loaded = load(make_voice(speakers=2))
    rows = [
        Row(text="Yes.", params={"speed": 0.5}),
        Row(text="..."),
        Row(text=PASSAGE, voice=Voice(speaker="speaker1")),
    ]
    task = SynthesisTask(text=LONG, segment=5, more_rows=tuple(rows))
    chunks = list(loaded.synthesize(task, RequestContext(rows=[RequestContext(seed) for seed in range(4)])))
    segments = [chunk.segment for chunk in chunks]
    assert segments == sorted(segments)
    assert [chunk.last for chunk in chunks] == [this != after for this, after in pairwise([*segments, None])]
    assert {(chunk.sample_rate, chunk.samples.dtype.name) for chunk in chunks} == {(16000, "float32")}
    assert set(segments) == {5, 6, 8}
    for index in (0, 1, 3):
        row = task.rows[index]
        together = np.concatenate([chunk.samples for chunk in chunks if chunk.segment == 5 + index])
        assert_close(together, say(loaded, row.text, index, voice=row.voice, params=row.params), 1e-5)


@pytest.mark.parametrize("text", ["", "   ", "...", "?!", "\0", "[[]]", "\u200b"])
def test_nothing_speakable_yields_nothing(make_voice, load, text):
    assert chunks_of(load(make_voice()), text) == []


def test_cancelling_stops_at_the_next_chunk(make_voice, load, say):
    loaded, cancelled = load(make_voice()), threading.Event()
    before = say(loaded, LONG)
    chunks = loaded.synthesize(SynthesisTask(text=f"{LONG} " * 50), RequestContext(is_cancelled=cancelled.is_set))
    next(chunks)
    cancelled.set()
    with pytest.raises(Cancelled):
        next(chunks)
    assert np.array_equal(say(loaded, LONG), before)


def test_a_cancelled_row_leaves_its_batch_mates(make_voice, load):
    cancelled = threading.Event()
    ctx = RequestContext(rows=[RequestContext(is_cancelled=cancelled.is_set), RequestContext()])
    chunks = load(make_voice()).synthesize(SynthesisTask(text=LONG, more_rows=(Row(text=LONG),)), ctx)
    next(chunks)
    cancelled.set()
    rest = list(chunks)
    assert {chunk.segment for chunk in rest} == {1}
    assert rest[-1].last


@pytest.mark.parametrize("urgent", [False, True])
@pytest.mark.parametrize("shares", [1, 8])
def test_windows_cover_every_frame_once(urgent, shares):
    for frames in range(1200):
        spans = layout.windows(frames, urgent=urgent, shares=shares)
        assert all(spans)
        assert [frame for span in spans for frame in span] == list(range(frames))


@pytest.mark.hub
def test_dropping_the_encoders_zeros_changes_no_sample(real_voice, load, say, stock, tmp_path):
    loaded = load(real_voice, tmp_path)
    assert "ArgMax" in {node.op_type for node in onnx.load(next(tmp_path.glob("*/encoder.onnx"))).graph.node}
    # Fewer ids than attention has positions, and either side of a block of onnxruntime's sums.
    for count in (1, 3, 62, 126):
        text = f"[[{('həlˈoʊ ðˈɛɹ, ' * 10)[:count]}]]"
        assert_close(say(loaded, text, options=NO_NOISE), stock(real_voice, text), 2e-5)


@pytest.mark.hub
def test_the_real_voice_equals_stock_and_streamed_equals_whole(real_voice, load, say, stock, tmp_path, monkeypatch):
    built, cached = (load(real_voice, tmp_path) for _ in range(2))
    expected = stock(real_voice, PASSAGE)
    assert_close(say(built, PASSAGE, options=NO_NOISE), expected)
    assert_close(say(cached, PASSAGE, options=NO_NOISE), expected)
    assert len(chunks_of(cached, LONG)) > 2
    streamed = say(cached, LONG, seed=3)
    monkeypatch.setattr(pipeline, "windows", lambda frames, **_: [range(frames)])
    assert len(chunks_of(cached, LONG)) == 1
    assert_close(streamed, say(cached, LONG, seed=3), 1e-5)
