import numpy as np
import pytest

from mizuoto.core.inference import EngineError
from mizuoto.whisper import WhisperTranscriber
from mizuoto.whisper.windows import RATE, halves, windows


def words(seconds):
    """Noise, with a pause in the last 0.3 s of every 3 s."""
    times = np.arange(int(seconds * RATE)) / RATE
    return (np.random.default_rng(0).normal(size=len(times)) * np.where(times % 3 > 2.7, 1e-4, 0.1)).astype("f")


@pytest.mark.parametrize("seconds", [0.1, 30, 30.01, 44, 61, 200.5])
def test_cuts_lose_nothing_and_fall_in_pauses(seconds):
    samples = words(seconds)
    clips = windows(samples)
    assert np.array_equal(np.concatenate(clips), samples)
    assert all(min(seconds, 9) <= len(clip) / RATE <= 30 for clip in clips)
    assert all(cut / RATE % 3 > 2.7 for cut in np.cumsum([len(clip) for clip in clips[:-1]]))


def test_halves_meet_in_a_pause():
    first, second = halves(words(7))
    assert 2.7 < len(first) / RATE < 3
    assert len(first) + len(second) == 7 * RATE


@pytest.mark.parametrize("samples", [[], [0.1, -0.1], np.zeros(40 * RATE), np.full(RATE, 0.3)])
def test_no_signal_needs_no_model(samples):
    assert WhisperTranscriber("/absent").transcribe(samples, None) == ""


@pytest.mark.parametrize(("samples", "message"), [(np.ones((RATE, 2)), "shape"), ([0, np.nan] * RATE, "finite")])
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(EngineError, match=message):
        WhisperTranscriber("/absent").transcribe(samples, None)
