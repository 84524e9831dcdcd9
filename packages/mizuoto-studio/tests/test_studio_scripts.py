"""`Name: line` scripts, and the voices that they are given."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile

from mizuoto.studio import narrate

SCRIPT = "A: Good morning.\nB: Good morning.\nA: Sit down.\n"


@pytest.fixture
def pitches(pitch):
    def pitches(result):
        segments = [segment for chapter in result["chapters"] for segment in chapter["segments"]]
        return [pitch(result["path"], one["start"], one["end"]) for one in segments]

    return pitches


def test_each_line_has_its_voice_and_the_gaps_are_exact(mizuoto, write, tts):
    cast = ["--cast", "A=alto", "--cast", "b=bass", "-m", "dummy/speakers"]
    mizuoto("narrate", write("s.txt", SCRIPT), "-o", "s.wav", "--gap", "400ms", *cast)
    lines = [("Good morning.", "alto"), ("Good morning.", "bass"), ("Sit down.", "alto")]
    a, b, c = (tts.speak(text, model="dummy/speakers", voice=voice, seed=0).samples for text, voice in lines)
    gap = np.zeros(9600)
    np.testing.assert_allclose(soundfile.read("s.wav")[0], np.concatenate([a, gap, b, gap, c]), atol=1 / 32768)


def test_a_pause_takes_the_place_of_the_gap(tts, write):
    text = "A: One. [pause 1s]\nB: Two.\nA: [pause 2s]\nB: Three.\nA: [pause 0.1s] Four.\nB: Five."
    segments = narrate(tts, write("s.txt", text), "s.wav").chapters[0].segments
    gaps = [after.start - before.end for before, after in pairwise(segments)]
    assert gaps == pytest.approx([1, 2, 0.1, 0.4])


@pytest.mark.parametrize(
    "text",
    [
        "Ann: At 10:30 we\nsaid this: go.\nDr. Bo: Yes.\nAnn: See https://a.org",
        "**Ann:** At 10:30 we said this: go.\n\n**Dr. Bo**: Yes.\n\n**Ann:** See https://a.org",
        "- Ann (softly): At 10:30 we said this: go.\n- Dr. Bo : Yes.\n- ANN:See https://a.org",
        "\ufeffAnn:\r\nAt 10:30 we said this: go.\r\n\r\n\tDr. Bo：Yes.\r\n\r\nann:\tSee https://a.org\r\n",
    ],
)
def test_scripts_as_people_type_them(mizuoto, write, text):
    plan = mizuoto("narrate", write("s.txt", text), "--plan")
    assert [(one["speaker"], one["source"]) for one in plan["chapters"][0]["segments"]] == [
        ("Ann", "At 10:30 we said this: go."),
        ("Dr. Bo", "Yes."),
        ("Ann", "See https://a.org"),
    ]


@pytest.mark.parametrize("heading", ["# Scene {}", "Act {}: Home"])
def test_headings_are_the_narrators_and_make_chapters(mizuoto, write, heading):
    write("s.md", f"{heading.format(1)}\n{SCRIPT}{heading.format(2)}\nB: Thanks.")
    cast = ["--cast", "A=alto", "--cast", "B=bass", "--cast", "Narrator=tenor"]
    plan = mizuoto("narrate", "s.md", "--plan", "-m", "dummy/speakers", *cast)
    assert (plan["speakers"][0]["voice"]["speaker"], plan["warnings"]) == ("tenor", [])
    speakers = [[one["speaker"] for one in chapter["segments"]] for chapter in plan["chapters"]]
    assert speakers == [[None, "A", "B", "A"], [None, "B"]]


def test_prose_with_colons_keeps_its_words(mizuoto, write):
    plan = mizuoto("narrate", write("a.txt", "Title: Rain\n\nAuthor: Lee\n\nIt fell."), "--plan")
    assert (plan["kind"], plan["chapters"][0]["segments"][0]["source"]) == ("text", "Title: Rain")
    assert "--as script" in plan["warnings"][0]
    assert mizuoto("narrate", write("s.txt", SCRIPT), "--plan", "--as", "text")["kind"] == "text"


@pytest.mark.parametrize("model", ["dummy/clone", "dummy/speakers"])
def test_without_a_cast_each_name_keeps_a_voice_of_its_own(mizuoto, write, pitches, model):
    a, b, a_again = pitches(mizuoto("narrate", write("s.txt", SCRIPT), "-o", "s.wav", "-m", model))
    assert a == pytest.approx(a_again, abs=4)
    assert abs(a - b) > 10


def test_a_model_with_one_voice_says_that_names_share_it(mizuoto, write):
    assert "same voice" in mizuoto("narrate", write("s.txt", SCRIPT), "-o", "s.wav")["warnings"][0]


def test_a_name_finds_the_saved_voice_of_that_name(mizuoto, write, tts, clip, pitches):
    tts.voices.add("ann", clip("a.wav", 300), "Ah.")
    tts.voices.add("Bo", clip("b.wav", 500), "Oh.")
    result = mizuoto("narrate", write("s.txt", "Ann: Hello.\nBO: Hello."), "-o", "s.wav", "-m", "dummy/clone")
    assert pitches(result) == pytest.approx([300, 500], abs=4)


def test_a_cast_file_mixes_models_and_finds_clips_beside_it(mizuoto, write, clip, pitches, engine):
    clip("cast/a.wav", 400)
    cast = 'B = "dummy/speakers:bass"\n[A]\nmodel = "dummy/clone"\nref = "a.wav"\nref_text = "Ah."\nparams.speed = 2\n'
    arguments = ["--cast", write("cast/c.toml", cast), "-p", "speed=0.5"]
    result = mizuoto("narrate", write("s.txt", SCRIPT), "-o", "s.wav", *arguments)
    assert pitches(result)[::2] == pytest.approx([400, 400], abs=4)
    assert {(row.voice.speaker, row.params["speed"]) for row in engine.rows} == {(None, 2), ("bass", 0.5)}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--cast Ann=alto --cast Bob=bass", "'Anne', on line 3, has no voice. Did you mean 'Ann'?"),
        ("--cast Ann=altto --voice bass", "The voice of 'Ann': Unknown voice 'altto'. Did you mean 'alto'?"),
        ("--cast Ann=dummy/nope --voice bass", "dummy/nope"),
        ("--cast Ann", "NAME=VOICE"),
        ("--cast key.toml", "Did you mean 'voice'?"),
        ("--cast broken.toml", "not valid TOML"),
        ("--cast Ann=alto --as text", "names no speaker"),
    ],
)
def test_bad_casts_are_refused(refused, write, arguments, words):
    write("key.toml", '[Ann]\nvoise = "alto"')
    write("broken.toml", "Ann = alto")
    script = write("s.txt", "Ann: One.\nBob: Two.\nAnne: Three.")
    assert words in refused("narrate", script, "-o", "s.wav", "-m", "dummy/speakers", *arguments.split())
    assert not Path("s.wav").exists()


def test_an_invented_voice_holds_across_chapters_and_can_be_saved(mizuoto, write, pitches, pitch, tts):
    text = "".join(f"# Part {n}\nPart {n} begins. It is a part like any other part.\n" for n in ("one", "two", "six"))
    heard = pitches(mizuoto("narrate", write("b.md", text), "-o", "b.wav", "-m", "dummy/clone", "--save-voice", "me"))
    tts.speak("Another day.", model="dummy/clone", voice="me").save("me.wav")
    assert [*heard, pitch("me.wav")] == pytest.approx([heard[0]] * 10, abs=5)


def test_a_saved_voice_of_attributes_is_invented_once_too(tts, write, engine):
    tts.voices.add("gran", attributes=["female", "elderly"])
    text = " ".join(f"This is the sentence with the number {n}." for n in range(6))
    result = narrate(tts, write("a.txt", text), "a.wav", model="dummy/clone", voice="gran")
    last = engine.rows[-1].voice
    assert (last.references[0].transcript, last.attributes["age"]) == (result.takes[None][0].transcript, "elderly")


def test_an_engines_own_speaker_tags_each_get_a_voice(tts, write):
    text = (
        "<|speaker:0|>" + "".join(f"Paragraph {n} goes on for a while yet.\n\n" for n in range(9)) + "<|speaker:1|>Me."
    )
    assert len(narrate(tts, write("a.txt", text), "a.wav", model="dummy/long").takes[None]) == 2


@pytest.mark.hub
def test_engines_of_different_rates_share_a_file(mizuoto, write, tts):
    piper = "piper/en_US-ljspeech-medium"
    result = mizuoto(
        "narrate", write("s.txt", SCRIPT), "-o", "s.wav", "--cast", f"A={piper}", "--cast", "B=dummy/default"
    )
    expected = tts.speak("Good morning.", model=piper, seed=0, sample_rate=24000).samples
    assert result["sample_rate"] == 24000
    np.testing.assert_allclose(soundfile.read("s.wav")[0][: len(expected)], expected, atol=2e-3)
