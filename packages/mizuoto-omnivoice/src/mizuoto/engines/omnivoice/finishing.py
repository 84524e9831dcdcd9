"""From the codec's samples to what the engine yields."""

from collections.abc import Sequence

import numpy as np

from mizuoto.engines.omnivoice.settings import Settings
from mizuoto.engines.omnivoice.silence import Samples, shorten_silences

#: References are raised to this rms before the model hears them.
MODEL_RMS = 0.1
#: The silence between two chunks, and in upstream each of the fades beside it.
_JOIN_SECONDS = 0.1
#: Too short to hear as a fade, and long enough that a cut does not click.
SHORTEST_FADE_SECONDS = 0.005
#: Speech is whatever comes within 40 dB of the peak.
_SPEECH_FLOOR = 0.01
#: A click starts within the first 50 ms, lasts at most 10 ms, and has 30 ms of quiet after it.
_CLICK_WITHIN, _CLICK_LENGTH, _CLICK_QUIET = 0.05, 0.01, 0.03


def finish_as_upstream(chunks: Sequence[Samples], rate: int, settings: Settings, voice_rms: float | None) -> Samples:
    """Join, trim, level, fade and pad. `voice_rms` is that of the user's reference, if there was one."""
    join = int(_JOIN_SECONDS * rate)
    samples = chunks[0]
    for chunk in chunks[1:]:
        samples = np.concatenate([faded(samples, 0, join), _silence(join), faded(chunk, join, 0)])
    if settings.postprocess_output:
        samples = _shorten(samples, rate)
    if not len(samples):
        return samples
    if voice_rms is None:
        peak = np.abs(samples).max()
        samples = samples / peak * 0.5 if peak > 1e-6 else samples
    elif voice_rms < MODEL_RMS:
        samples = samples * voice_rms / MODEL_RMS
    fade = min(int(settings.fade_duration * rate), len(samples) // 2)
    return np.pad(faded(samples, fade, fade), int(settings.pad_duration * rate))


def finish_chunk(samples: Samples, rate: int, settings: Settings, *, first: bool, last: bool, timed: bool) -> Samples:
    """Finish one chunk without touching its speech. A `timed` one keeps its length.

    It stays at the model's own level, so that a row's chunks match and a faint reference is not copied faintly.
    """
    samples = _without_opening_click(samples, rate)
    peak = float(np.abs(samples).max())
    if settings.postprocess_output and not timed and peak > 0:
        # At full scale, silence is judged against this chunk's own level, so soft speech is not taken for it.
        samples = _shorten(samples / peak, rate) * peak
    if peak > 1:
        samples = samples / peak
    speech = np.flatnonzero(np.abs(samples) > _SPEECH_FLOOR * min(peak, 1))
    if len(speech):
        longest = min(int(settings.fade_duration * rate), len(samples) // 2)
        margins = int(speech[0]), len(samples) - 1 - int(speech[-1])
        samples = faded(samples, *(min(longest, max(margin, int(SHORTEST_FADE_SECONDS * rate))) for margin in margins))
    if timed:
        return samples
    pad = int(settings.pad_duration * rate)
    return np.pad(samples, (pad if first else 0, pad if last else int(_JOIN_SECONDS * rate)))


def faded(samples: Samples, fade_in: int, fade_out: int) -> Samples:
    samples = samples.copy()
    head, tail = samples[:fade_in], samples[max(0, len(samples) - fade_out) :]
    head *= np.linspace(0, 1, len(head), dtype=np.float32)
    tail *= np.linspace(1, 0, len(tail), dtype=np.float32)
    return samples


def _without_opening_click(samples: Samples, rate: int) -> Samples:
    """Silence a lone spike before the speech. A consonant's burst runs on into its vowel, so it stays."""
    level = np.abs(samples)
    opening = level[: int(_CLICK_WITHIN * rate)]
    spike = int(opening.argmax())
    start, end = max(0, spike - int(_CLICK_LENGTH * rate)), spike + int(_CLICK_LENGTH * rate)
    speech = end + int(_CLICK_QUIET * rate)
    if speech >= len(samples):
        return samples
    around = max(level[:start].max(initial=0), level[end:speech].max())
    if around >= min(0.1 * level[spike], 3 * _SPEECH_FLOOR * level.max()):
        return samples
    return np.concatenate([_silence(end), faded(samples[end:], int(SHORTEST_FADE_SECONDS * rate), 0)])


def _shorten(samples: Samples, rate: int) -> Samples:
    return shorten_silences(samples, rate, pause_ms=500, lead_ms=100, tail_ms=100)


def _silence(length: int) -> Samples:
    return np.zeros(length, np.float32)
