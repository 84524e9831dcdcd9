"""The gate and the notices, from the API and the command."""

import json

import pytest

from mizuoto.core import MizuotoError, codes, read_origins

SPEAK = ("speak", "Hello.", "-m", "fishspeech/tiny", "-p", "max_new_tokens=4", "--device", "cpu")
NOTICE = "Built with Fish Audio"


def speak(client):
    return client.speak("Hello.", model="fishspeech/tiny", params={"max_new_tokens": 4})


@pytest.mark.parametrize(
    "action",
    [
        speak,
        lambda client: list(client.stream("Hello.", model="fishspeech/tiny", raw=True)),
        lambda client: client.speak("Hello.", model="fishspeech/s2-pro"),
        lambda client: client.load("fishspeech/tiny"),
        lambda client: client.models.download("fishspeech/s2-pro"),
    ],
    ids=["speak", "stream", "speak before a download", "load", "download"],
)
def test_nothing_runs_or_downloads_until_it_is_accepted(unaccepted, action):
    with pytest.raises(MizuotoError) as raised:
        action(unaccepted)
    assert raised.value.code == codes.LICENCE_NOT_ACCEPTED
    assert "mizuoto licence accept fishspeech" in raised.value.hint


def test_the_command_refuses_with_status_2_and_writes_nothing(unaccepted, command, tmp_path):
    status, printed = command(*SPEAK, "-o", tmp_path / "out.wav", "--json")
    assert (status, json.loads(printed.out)["error"]["code"]) == (2, codes.LICENCE_NOT_ACCEPTED)
    assert not list(tmp_path.glob("*out*"))


def test_another_version_asks_again_even_with_the_model_loaded(tts, command):
    assert tts.settings.get("engines.fishspeech.accepted_licence") == "fish-audio-research@2026-03-07"
    speak(tts)
    assert command("config", "set", "engines.fishspeech.accepted_licence", "fish-audio-research@2025-01-01")[0] == 0
    with pytest.raises(MizuotoError) as raised:
        speak(tts)
    assert raised.value.code == codes.LICENCE_NOT_ACCEPTED


def test_offline_the_terms_and_their_address_are_shown(command):
    status, printed = command("licence", "show", "fishspeech")
    assert status == 0
    assert all(words in printed.out.lower() for words in ("commercial", "s2-pro/blob/", "licence accept fishspeech"))


@pytest.mark.parametrize("extension", ["wav", "flac", "mp3", "opus"])
def test_every_result_carries_the_terms(tts, command, tmp_path, extension):
    speech, saved, written = speak(tts), tmp_path / f"api.{extension}", tmp_path / f"command.{extension}"
    speech.save(saved)
    status, printed = command(*SPEAK, "-o", written)
    assert status == 0
    for shown in (" ".join(speech.notices), printed.out + printed.err):
        assert NOTICE in shown
        assert "non-commercial" in shown
    for path in (saved, written):
        (origin,) = read_origins(path)
        assert (origin.engine, origin.commercial, origin.trains_others) == ("fishspeech", False, False)
        assert NOTICE in origin.notices
