"""Opt-in: set MIZUOTO_TEST_OMNIVOICE to a folder with the published weights. It needs mizuoto-whisper."""

import os
import re
from difflib import SequenceMatcher

import pytest

from mizuoto.core import Mizuoto

WEIGHTS = os.environ.get("MIZUOTO_TEST_OMNIVOICE")
pytestmark = pytest.mark.skipif(not WEIGHTS, reason="MIZUOTO_TEST_OMNIVOICE does not name a folder of real weights")

TEXT = "We walked along the river until the rain began to fall."


def words(text):
    return re.findall("[a-z]+", text.lower())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with Mizuoto(home=(home := tmp_path_factory.mktemp("real"))) as tts:
        tts.models.import_from(WEIGHTS, id="omnivoice/real")
    return home


@pytest.fixture(scope="module", params=["auto", "int8"])
def real(request, home):
    with Mizuoto(home=home, dtype=request.param, device="cpu" if request.param == "int8" else "auto") as tts:
        yield tts


@pytest.mark.parametrize("mode", ["own voice", "attributes", "reference", "reference and attributes"])
def test_whisper_hears_the_words(real, goldens, tmp_path, mode):
    voice = {}
    if "attributes" in mode:
        voice |= {"attributes": ["male", "american accent"]}
    if "reference" in mode:
        voice |= {"reference": goldens / "ref_loud.wav", "transcript": "The kettle is on the stove."}

    real.speak(TEXT, model="omnivoice/real", language="en", seed=1, **voice).save(tmp_path / "speech.wav")

    heard = real.transcribe(tmp_path / "speech.wav")
    assert SequenceMatcher(None, words(heard), words(TEXT)).ratio() >= 0.9, heard
