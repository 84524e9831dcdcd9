import numpy as np
import pytest

from mizuoto.core import Mizuoto, MizuotoError
from mizuoto.core.engines import dummy


def test_plans_share_full_batches_and_sound_as_they_do_alone(tmp_path, monkeypatch):
    batches, synthesize = [], dummy._Tones.synthesize

    def watched(self, task, ctx):
        batches.append([row.text for row in task.rows])
        return synthesize(self, task, ctx)

    monkeypatch.setattr(dummy._Tones, "synthesize", watched)
    texts = ["One.", "Two.", "Three.", "Four.", "Five.", "Six."]
    with Mizuoto(tmp_path) as tts:
        plans = [tts.plan(text, model="dummy/batch", seed=1) for text in texts]
        heard = [np.concatenate([chunk.samples for chunk in stream]) for stream in tts.stream_together(plans)]
        assert batches == [texts[:4], texts[4:]]
        for plan, samples in zip(plans, heard, strict=True):
            np.testing.assert_array_equal(samples, tts.speak(plan).samples)


def test_a_failure_stays_with_its_own_stream(tmp_path):
    with Mizuoto(tmp_path) as tts:
        plans = [tts.plan(text, model="dummy/batch", params={"fail_on": "Bad"}) for text in ("Bad.", "Good.")]
        bad, good = tts.stream_together(plans)
        with pytest.raises(MizuotoError, match="asked to fail"):
            list(bad)
        assert list(good)


def test_a_plan_made_elsewhere_is_loaded_once_as_it_says(tmp_path, monkeypatch):
    pitches, load = [], dummy.DummyEngine.load

    def watched(self, spec, runtime, ctx):
        pitches.append(spec.options["pitch"])
        return load(self, spec, runtime, ctx)

    monkeypatch.setattr(dummy.DummyEngine, "load", watched)
    with Mizuoto(tmp_path / "here", device="cpu") as here, Mizuoto(tmp_path / "there") as there:
        here.settings.set("engines.dummy.load_options.pitch", 300)
        plan = here.plan("Hello.", model="dummy/default")
        there.load(plan)
        there.speak(plan)
    assert (plan.device, pitches) == ("cpu", [300])
