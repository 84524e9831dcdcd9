from concurrent.futures import ThreadPoolExecutor

import pytest

from mizuoto.core import Mizuoto


def test_the_environment_wins_over_the_file_and_the_file_over_the_default(tts, monkeypatch):
    key = "engines.omnivoice.dtype"
    tts.settings.set(key, "bf16")
    assert Mizuoto().settings.get(key) == "bfloat16"
    monkeypatch.setenv("MIZUOTO_ENGINES__OMNIVOICE__DTYPE", "fp16")
    assert tts.settings.get(key) == "float16"
    monkeypatch.delenv("MIZUOTO_ENGINES__OMNIVOICE__DTYPE")
    tts.settings.set(key, None)
    assert tts.settings.get(key) is None


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("defualt_model", "x", "'default_model'"),
        ("default_model", "dummy/nope", "Unknown model"),
        ("engines.dummy.device", "cuda", "auto, cpu"),
        ("engines.dummy.load_options.pitch", "5", "at least 100"),
        ("download.mirrors", "ftp://x", "https://"),
        ("idle_unload_seconds", "-1", "seconds"),
    ],
)
def test_a_bad_setting_is_not_stored(tts, refusal, home, key, value, words):
    assert words in str(refusal(tts.settings.set, key, value))
    assert not (home / "config.toml").exists()


def test_a_bad_variable_is_named(tts, refusal, monkeypatch):
    monkeypatch.setenv("MIZUOTO_DTYPE", "float9")
    assert "MIZUOTO_DTYPE" in refusal(tts.plan, "Hi.", model="dummy/default").message


def test_format_1_opens_and_a_later_one_is_left_alone(tts, home, refusal):
    home.mkdir()
    (home / "config.toml").write_text('format = 1\ndefault_model = "dummy/batch"\n[engines.gone]\ndtype = "int8"\n')
    assert tts.plan("Hi.").model == "dummy/batch"
    tts.settings.set("device", "cpu")
    assert "engines.gone" in (home / "config.toml").read_text()
    (home / "config.toml").write_text("format = 2\n")
    assert "Upgrade" in refusal(tts.settings.set, "device", "cpu").hint
    assert (home / "config.toml").read_text() == "format = 2\n"


def test_writers_do_not_lose_each_others_settings(tts):
    keys = [f"engines.{engine}.device" for engine in ("dummy", "piper", "omnivoice", "fishspeech")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: Mizuoto().settings.set(key, "cpu"), keys))
    assert [tts.settings.get(key) for key in keys] == ["cpu"] * 4
