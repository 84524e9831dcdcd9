"""`mizuoto batch` on this machine."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest
import soundfile

from mizuoto.core import MizuotoError
from mizuoto.studio import batch

ROWS = [{"id": f"r{n}", "text": f"Row {'very ' * (n * 7 % 11)}{'abcdefghijkl'[n]}."} for n in range(12)]


def jsonl(rows):
    return "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)


def results(folder="out"):
    return [json.loads(line) for line in Path(folder, "results.jsonl").read_text(encoding="utf-8").splitlines()]


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_each_row_is_the_file_that_speak_writes(mizuoto, write, names):
    rows = [{"id": "a", "text": "It costs $5. Really."}, {"id": 7, "text": "Two.", "seed": 4, "speed": 2}]
    summary = mizuoto("batch", write("l.jsonl", jsonl(rows)), "-o", "out")
    mizuoto("speak", rows[0]["text"], "-o", "a.wav", "--seed", 0)
    mizuoto("speak", "Two.", "-o", "7.wav", "--seed", 4, "-p", "speed=2")
    assert (summary["spoken"], names("out")) == (2, ["7.wav", "a.wav", "results.jsonl"])
    for row in results():
        assert Path("out", row["file"]).read_bytes() == Path(row["file"]).read_bytes()
        assert (row["status"], row["duration"]) == ("done", soundfile.info(row["file"]).duration)
    assert [(row["id"], row["line"], row["seed"]) for row in results()] == [("a", 1, 0), ("7", 2, 4)]


def test_omnivoices_fields(mizuoto, write, clip, pitch, engine):
    clip("lists/clips/a.wav", 300)
    clip("here.wav", 500)
    rows = [
        {"id": "beside", "text": "A.", "ref_audio": "clips/a.wav", "ref_text": "Ah.", "duration": 2.5, "speed": None},
        {"id": "here", "text": "Be.", "ref_audio": "here.wav", "ref_text": "Ah.", "speed": 0.25},
        {"id": "design", "text": "Sea.", "instruct": "Female, 老年", "language_id": "de", "language_name": "German"},
        {"id": "told", "text": "Dee.", "ref_audio": "here.wav", "ref_text": "Ah.", "instruct": "Speak softly."},
    ]
    mizuoto("batch", write("lists/l.jsonl", jsonl(rows)), "-o", "out", "-m", "dummy/clone")
    assert [pitch("out/beside.wav"), pitch("out/here.wav")] == pytest.approx([300, 500], abs=3)
    assert [row["duration"] for row in results()[:2]] == pytest.approx([2.5, 0.6])
    design, told = engine.rows[2:]
    assert (design.voice.attributes, design.language) == ({"gender": "female", "age": "elderly"}, "de")
    assert told.voice.instruction == "Speak softly."


def test_a_rows_voice_takes_the_place_of_the_flags(tts, clip, pitch):
    tts.voices.add("me", clip("me.wav", 500), "Ah.")
    rows = [{"text": "Mine.", "voice": "me"}, "Shared.", {"text": "Other.", "model": "dummy/speakers"}]
    batch(tts, rows, "out", model="dummy/clone", reference=clip("a.wav", 300), transcript="Ah.", format="flac")
    assert [pitch("out/0001.flac"), pitch("out/0002.flac")] == pytest.approx([500, 300], abs=4)
    assert results()[2]["model"] == "dummy/speakers"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", 'id,text,speed\n007,"Oh, ""hi"".",1.5\nb,Café.,\n'),
        ("l.csv", '\ufeffsep=;\r\nMy list;;\r\n;;\r\nID; Text ;Speed;\r\n007;"Oh, ""hi"".";1,5;\r\n;;\r\nb;Café.\r\n'),
        ("l.csv", 'speed, text, id, notes\n1.5, "Oh, ""hi""." , 007, x\n, Café., b, y'),
        ("l.tsv", 'id\ttext\tspeed\n007\tOh, "hi".\t1.5\nb\tCafé.\t\n'),
        ("l.txt", 'id|text|speed\n007|Oh, "hi".|1.5\nb|Café.|\n'),
        (
            "l.txt",
            '{"id": "007", "text": "Oh, \\"hi\\".", "speed": "1.5"}\n\n{"ID": "b", "text": "Café.", "speed": NaN}',
        ),
        (
            "l.json",
            json.dumps([{"id": "007", "text": 'Oh, "hi".', "speed": 1.5}, {"id": "b", "text": "Café."}], indent=2),
        ),
    ],
)
def test_lists_as_people_save_them(mizuoto, write, engine, name, text):
    mizuoto("batch", write(name, text), "-o", "out")
    assert [(row["id"], row["text"]) for row in results()] == [("007", 'Oh, "hi".'), ("b", "Café.")]
    assert [row.params["speed"] for row in engine.rows] == [1.5, 1]


def test_plain_lines_are_numbered(mizuoto, write):
    mizuoto("batch", write("l.txt", "Text\n\nCall, text, or write.\r\n"), "-o", "out")
    assert [(row["file"], row["line"]) for row in results()] == [("0001.wav", 1), ("0002.wav", 3)]


def test_every_bad_row_is_named_by_line_before_anything_is_spoken(refused, write, engine):
    bad = {
        '{"id": "x", "text": "Cut': "not valid JSON",
        '{"id": "y"}': "no text",
        '{"id": "GOOD", "text": "A."}': "taken by line 1",
        '{"id": "z", "text": "A.", "speed": 99}': "speed",
        '{"id": "w", "text": "A.", "ref_audio": "gone.wav", "ref_text": "A."}': "gone.wav",
        '{"id": "v", "text": "A.", "ref_txt": "A."}': "Did you mean 'ref_text'?",
        '{"id": "u", "text": ["A."]}': "Give a string",
        '{"id": "t", "text": "A.", "seed": 1.5}': "seed",
        '["A."]': "A row cannot be",
    }
    write("l.jsonl", jsonl([{"id": "good", "text": "A."}, "", *bad]))
    lines = refused("batch", "l.jsonl", "-o", "out", "-m", "dummy/clone").splitlines()[1:]
    for number, (line, words) in enumerate(zip(lines, bad.values(), strict=True), 3):
        assert line.startswith(f"  line {number}: ")
        assert words in line
    assert (engine.loads, Path("out").exists()) == (0, False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('id,text\na,"One\nmore."\nb,Oh, no.\n', "line 4: It has more cells"),
        ('id,text\na,"Never closed.\nb,Two.\n', "line 2: A quoted cell"),
        ("id,text,Text\na,b,c\n", "Two columns"),
        ("a,One.\nb,Two.\n", "no column named text"),
        ("id,text\n", "no rows"),
    ],
)
def test_bad_tables_are_refused(refused, write, text, words):
    assert words in refused("batch", write("l.csv", text), "-o", "out")


@pytest.mark.parametrize(
    "id", ["../up", "/tmp/abs", "a/b", "..\\up", "C:up", "..", "nul", "a\0b", "a\nb", "é" * 101, True]
)
def test_ids_stay_inside_the_folder(refused, write, id, names):
    assert "line 1" in refused("batch", write("l.jsonl", jsonl([{"id": id, "text": "A."}])), "-o", "out")
    assert names() == ["l.jsonl"]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_link_in_the_folder_is_not_followed(tts, write):
    write("outside", "kept")
    Path("out").mkdir()
    Path("out/a.wav").symlink_to("../outside")
    batch(tts, [{"id": "a", "text": "A."}], "out")
    assert Path("outside").read_text() == "kept"


def test_no_input_is_written_over(refused, write, clip):
    row = {"id": "a", "text": "A.", "ref_audio": clip("a.wav", 300), "ref_text": "Ah."}
    assert "a.wav is an input" in refused("batch", write("l.jsonl", jsonl([row])), "-o", ".", "-m", "dummy/clone")
    write("out/results.jsonl", '{"someone": "else"}\n')
    assert "written over" in refused("batch", write("l.txt", "A."), "-o", "out")


@pytest.mark.parametrize(("size", "sizes"), [(None, [4, 4, 4]), (3, [3, 3, 3, 3]), (9, [4, 4, 4])])
def test_rows_of_like_length_share_micro_batches(tts, engine, size, sizes):
    result = batch(tts, ROWS, "out", model="dummy/batch", batch_size=size)
    lengths = [len(text) for group in engine.batches for text in group]
    assert ([len(group) for group in engine.batches], lengths) == (sizes, sorted(lengths, reverse=True))
    assert [row.id for row in result.rows] == [row["id"] for row in results()] == [row["id"] for row in ROWS]


def test_only_what_is_changed_missing_or_damaged_is_spoken_again(tts, engine):
    batch(tts, ROWS, "out")
    before, engine.batches = files("out"), []
    Path("out/r1.wav").unlink()
    Path("out/r2.wav").write_bytes(before["r2.wav"][:-2] + b"\1\1")
    with Path("out/results.jsonl").open("a") as file:
        file.write('{"format": 1, "id": "r')
    result = batch(tts, [{"id": "new", "text": "New."}, *ROWS[:-1], ROWS[-1] | {"speed": 2}], "out")
    assert engine.batches == [["New."], *([ROWS[n]["text"]] for n in (1, 2, 11))]
    assert (result.spoken, result.skipped, result.rows[1].line) == (4, 9, 2)
    assert Path("out/r2.wav").read_bytes() == before["r2.wav"]


def test_rows_that_would_not_share_a_voice_are_pointed_out(tts):
    assert (
        "2 rows each get"
        in batch(tts, ["Part one begins.", "Part two begins."], "out", model="dummy/clone").warnings[0]
    )


def test_lists_may_share_a_folder(tts):
    assert [batch(tts, rows, "out").spoken for rows in (ROWS[:2], ROWS[2:5], ROWS[:5])] == [2, 3, 0]


def test_a_row_that_fails_stops_no_other_and_is_tried_again(mizuoto, write):
    command = ["batch", write("l.txt", "One.\nBoom.\nThree."), "-o", "out", "-m", "dummy/batch", "-p", "fail_on=Boom"]
    summary = mizuoto(*command, status=1)
    assert (summary["spoken"], [row["line"] for row in summary["failed"]]) == (2, [2])
    assert [row["status"] for row in results()] == ["done", "failed", "done"]
    assert not Path("out/0002.wav").exists()
    again = mizuoto(*command, status=1)
    assert (again["skipped"], len(again["failed"])) == (2, 1)


def test_an_interruption_changes_no_file(tts, engine):
    batch(tts, ROWS, "whole", model="dummy/batch")
    cancel = threading.Event()
    options = {"cancel": cancel, "on_progress": lambda _: len(engine.batches) > 4 and cancel.set()}
    with pytest.raises(MizuotoError, match="cancelled"):
        batch(tts, ROWS, "out", model="dummy/batch", **options)
    assert batch(tts, ROWS, "out", model="dummy/batch").skipped == 4
    assert files("out") == files("whole")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_killed_batch_goes_on(mizuoto, interrupted, write):
    command = ["batch", write("l.jsonl", jsonl(ROWS)), "-p", "step_seconds=0.01", "-o"]
    interrupted([*command, "out"], signal.SIGKILL, lambda: len(list(Path("out").glob("*.wav"))) >= 3)
    assert 2 <= mizuoto(*command, "out")["skipped"] < len(ROWS)
    mizuoto(*command, "whole")
    assert files("out") == files("whole")
