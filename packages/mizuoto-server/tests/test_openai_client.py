import io
import wave

import av
import pytest
import soundfile

openai = pytest.importorskip("openai", reason="needs the official client")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

TEXT = "Red comes first. Green follows. Blue ends it."
FORMATS = {"mp3": "mp3", "opus": "opus", "aac": "aac", "flac": "flac", "wav": "pcm_s16le", "pcm": None}


@pytest.fixture
def api(client):
    with openai.OpenAI(base_url=f"{client.url}/v1", api_key="unused") as api:
        yield api


def codec_and_seconds(data, format):
    if format == "pcm":
        return None, len(data) / 48000
    with av.open(io.BytesIO(data)) as file:
        seconds = sum(frame.samples / frame.sample_rate for frame in file.decode(audio=0))
        return file.streams.audio[0].codec_context.codec.canonical_name, seconds


@pytest.mark.parametrize(
    ("model", "voice"),
    [("tts-1", "alloy"), ("tts-1-hd", "Nova"), ("gpt-4o-mini-tts", {"id": "cedar", "name": "Cedar"})],
)
def test_stock_names_mean_the_default_model(api, pcm, model, voice):
    reply = api.audio.speech.create(model=model, voice=voice, input=TEXT, response_format="pcm", extra_body={"seed": 7})
    assert reply.content == pcm(TEXT, seed=7)


def test_the_default_format_is_mp3(api):
    reply = api.audio.speech.create(model="tts-1", voice="alloy", input=TEXT)
    assert reply.response.headers["content-type"] == "audio/mpeg"
    assert codec_and_seconds(reply.content, "mp3")[0] == "mp3"


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_arrives_before_the_speech_is_finished(api, engine, pcm, format):
    text = f"{TEXT} {TEXT} Now hold on."
    request = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": format}
    with api.audio.speech.with_streaming_response.create(**request) as reply:
        pieces, early = reply.iter_bytes(), b""
        while len(early) < 6000:  # more than any header
            early += next(pieces)
        engine.gate.set()
        data = early + b"".join(pieces)
    assert codec_and_seconds(data, format) == (FORMATS[format], pytest.approx(len(pcm(text)) / 48000, abs=0.15))
    assert data.count(b"RIFF") == (format == "wav")


def test_a_call_that_waits_gets_files_with_their_true_length(api, tts):
    frames = len(tts.speak(TEXT).samples)
    wav, flac = (
        api.audio.speech.create(model="tts-1", voice="alloy", input=TEXT, response_format=format).content
        for format in ("wav", "flac")
    )
    with wave.open(io.BytesIO(wav)) as file:
        assert file.getnframes() == frames
    assert len(soundfile.read(io.BytesIO(flac))[0]) == frames


def test_speed(api, pcm):
    reply = api.audio.speech.create(
        model="tts-1", voice="alloy", input=TEXT, response_format="pcm", speed=2, extra_body={"seed": 1}
    )
    assert reply.content == pcm(TEXT, seed=1, params={"speed": 2})


@pytest.mark.parametrize(
    ("fields", "kind", "code", "words"),
    [
        ({"model": "dummy/defualt"}, openai.NotFoundError, "model_not_found", "Did you mean 'dummy/default'"),
        ({"model": "bell/small"}, openai.PermissionDeniedError, "licence_not_accepted", "licence accept bell"),
        ({"model": "omnivoice/omnivoice"}, openai.BadRequestError, "engine_not_installed", "pip install"),
        ({"voice": "nobody"}, openai.BadRequestError, "invalid_input", "'nobody'"),
        ({"extra_body": {"params": {"fail_on": "Red"}}}, openai.InternalServerError, "engine_failed", "asked to fail"),
    ],
)
def test_permanent_errors_are_not_retried(api, fields, kind, code, words):
    with pytest.raises(kind) as raised:
        api.audio.speech.create(**{"model": "tts-1", "voice": "alloy", "input": TEXT} | fields)
    assert raised.value.code == code
    assert words in raised.value.body["message"]
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"


def test_models(api):
    ids = [model.id for model in api.models.list()]
    assert ids[0] == api.models.retrieve("tts-1").id == "dummy/default"
    assert "omnivoice/omnivoice" in ids
    assert api.models.retrieve("dummy/clone").owned_by == "dummy"


def test_a_voice_is_uploaded_used_and_deleted(api, clip, pitch):
    sample = ("clip.wav", clip(330), "audio/wav")
    voice = api.audio.voices.create(name="海 wind", audio_sample=sample, consent="c", extra_body={"ref_text": "Hi."})
    assert (voice.id, voice.object, voice.type) == ("海 wind", "audio.voice", "audio_sample")
    reply = api.audio.speech.create(model="dummy/clone", voice={"id": voice.id}, input=TEXT, response_format="pcm")
    assert pitch(reply.content) == 330
    assert api.audio.voices.delete(voice.id).deleted
    with pytest.raises(openai.NotFoundError):
        api.audio.voices.delete(voice.id)


def test_a_voice_is_made_from_a_prompt_of_attributes(api, tts):
    assert api.audio.voices.create(type="prompt", name="gran", prompt="Female, elderly").type == "prompt"
    assert tts.voices.get("gran").attributes == ("female", "elderly")
