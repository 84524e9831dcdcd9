"""No work is lost, and none is done twice."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest

from mizuoto.core import Mizuoto, MizuotoError, RequestError
from mizuoto.studio import narrate

WORDS = "rain snow wind hail mist fog dew frost ice sleet".split()  # noqa: SIM905
SENTENCES = [f"The {a} came {'again ' * (len(a) % 3)}before the {b}." for a in WORDS for b in WORDS[:3]]
TEXT = " ".join(SENTENCES)


def cached(home):
    return [path for path in home.glob("cache/studio/segments-1/*") if path.suffix != ".part"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_second_run_goes_on_to_the_same_file(mizuoto, interrupted, write, home, monkeypatch, name, status, names):
    write("out.wav", b"an earlier file")
    command = ["narrate", write("a.txt", TEXT), "-o", "out.wav", "-m", "dummy/clone", "-p", "step_seconds=0.008"]
    returned, errors = interrupted(command, getattr(signal, name), lambda: len(cached(home)) >= 10)
    assert (returned, "Traceback" in errors) == (status, False)
    assert Path("out.wav").read_bytes() == b"an earlier file"
    finished = len(cached(home)) - 2  # the invented voice is kept under two keys
    assert mizuoto(*command)["spoken"] == len(SENTENCES) - finished
    resumed = Path("out.wav").read_bytes()
    monkeypatch.setenv("MIZUOTO_HOME", f"{home}2")
    mizuoto(*command)
    assert Path("out.wav").read_bytes() == resumed
    assert names() == ["a.txt", "out.wav"]


@pytest.mark.parametrize("batches", [1, 3, 6])
def test_an_interruption_changes_no_micro_batch(tts, write, engine, home, batches):
    with Mizuoto(f"{home}2") as other:
        narrate(other, write("a.txt", TEXT), "whole.wav", model="dummy/batch")
    whole, engine.batches, cancel = engine.batches, [], threading.Event()
    options = {"cancel": cancel, "on_progress": lambda _: len(engine.batches) > batches and cancel.set()}
    with pytest.raises(MizuotoError, match="cancelled"):
        narrate(tts, "a.txt", "a.wav", model="dummy/batch", **options)
    engine.batches = []
    narrate(tts, "a.txt", "a.wav", model="dummy/batch")
    assert [len(group) for group in whole] == [4] * 7 + [2]
    assert engine.batches == whole[batches:]
    assert Path("a.wav").read_bytes() == Path("whole.wav").read_bytes()


@pytest.mark.parametrize("model", ["dummy/default", "dummy/batch", "dummy/clone"])
@pytest.mark.parametrize("index", [0, 17])
def test_after_an_edit_only_what_changed_is_spoken(tts, write, engine, model, index):
    narrate(tts, write("a.txt", TEXT), "a.wav", model=model)
    engine.batches = []
    edited = ["A new line." if number == index else text for number, text in enumerate(SENTENCES)]
    result = narrate(tts, write("a.txt", " ".join(edited)), "a.wav", model=model)
    assert engine.batches == [["A new line."]]
    assert (result.spoken, result.reused) == (1, len(SENTENCES) - 1)
    assert [segment.source for segment in result.chapters[0].segments] == edited


def test_a_finished_job_needs_no_model_even_under_another_name(mizuoto, write, engine):
    mizuoto("narrate", write("a.txt", TEXT), "-o", "a.wav", "-m", "dummy/clone")
    assert mizuoto("narrate", write("b.txt", TEXT), "-o", "b.flac", "-m", "dummy/clone")["spoken"] == 0
    assert engine.loads == 1


def test_a_wholly_new_text_under_an_old_name_gets_its_own_voice(tts, write):
    narrate(tts, write("a.txt", TEXT), "a.wav", model="dummy/clone")
    result = narrate(tts, write("a.txt", "Guten Morgen allerseits."), "a.wav", model="dummy/clone")
    assert result.takes[None][0].transcript == "Guten Morgen allerseits."


def test_whatever_shapes_the_sound_is_spoken_again(tts, write, clip):
    options = {"model": "dummy/clone", "reference": clip("r.wav", 200), "transcript": "Ah."}
    file = write("a.txt", "One. Two.")
    for change in [{}, {"seed": 1}, {"params": {"speed": 2}}, {"language": "de"}, {"sample_rate": 16000}]:
        assert narrate(tts, file, "a.wav", **options, **change).spoken == 2
    clip("r.wav", 300)
    assert narrate(tts, file, "a.wav", **options).spoken == 2


def test_a_damaged_entry_is_spoken_again(tts, write, home):
    narrate(tts, write("a.txt", TEXT), "a.wav")
    cut, empty, zeroed = cached(home)[:3]
    cut.write_bytes(cut.read_bytes()[:-100])
    empty.write_bytes(b"")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    assert narrate(tts, "a.txt", "b.wav").spoken == 3
    assert Path("a.wav").read_bytes() == Path("b.wav").read_bytes()


def test_a_failure_names_the_sentence_and_keeps_the_rest(mizuoto, write):
    options = ["-o", "a.wav", "-p", "fail_on=Boom"]
    assert "'Boom.'" in mizuoto("narrate", write("a.txt", f"{TEXT} Boom."), *options, status=1)["error"]["message"]
    assert mizuoto("narrate", write("a.txt", f"{TEXT} Bang."), *options)["spoken"] == 1


def test_the_cache_is_bounded_and_drops_what_was_used_longest_ago(tts, write, home):
    def run(index):
        return narrate(tts, write("a.txt", " ".join(SENTENCES[index * 5 :][:5])), "a.wav", cache_gb=0.001).spoken

    assert [run(index) for index in (0, 1, 0, 2, 0)] == [5, 5, 0, 5, 0]
    assert run(1) > 0
    assert narrate(tts, write("b.txt", TEXT.upper()), "b.wav", cache_gb=0.001, seed=1).spoken == len(SENTENCES)
    assert 0.8e6 < sum(path.stat().st_size for path in cached(home)) <= 1e6


def test_a_job_larger_than_the_cache_still_resumes(tts, write, engine):
    options = {"cache_gb": 0, "params": {"fail_on": "Boom"}}
    for _ in range(2):
        with pytest.raises(MizuotoError, match="Boom"):
            narrate(tts, write("a.txt", f"{TEXT} Boom."), "a.wav", **options)
    assert len(engine.rows) == len(SENTENCES) + 2


def test_progress_counts_the_whole_book_and_starts_from_what_is_done(tts, write):
    narrate(tts, write("a.md", f"# One\n{TEXT}"), "a.wav")
    events = []
    narrate(tts, write("a.md", f"# One\n{TEXT}\n# Two\nMore. And more."), "a.wav", on_progress=events.append)
    shares = [event.done / event.total for event in events if event.stage == "speaking"]
    assert shares == sorted(shares)
    assert 0.9 < shares[0] < shares[-1] == 1


def test_two_jobs_cannot_write_one_file(tts, write):
    def meddle(progress):
        if progress.stage == "speaking":
            narrate(tts, "a.txt", "a.wav")

    with pytest.raises(RequestError, match="Another job"):
        narrate(tts, write("a.txt", "One."), "a.wav", on_progress=meddle)


def test_memory_does_not_hold_the_audio(tts, write):
    def peak(count):
        write("a.txt", " ".join(f"{SENTENCES[n % 30][:-1]} on day {n}." for n in range(count)))
        tracemalloc.start()
        try:
            seconds = narrate(tts, "a.txt", "a.wav").duration
            return tracemalloc.get_traced_memory()[1], seconds * 48000
        finally:
            tracemalloc.stop()

    peak(2)
    (few, _), (many, audio_bytes) = peak(20), peak(200)
    assert many - few < audio_bytes / 25


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from mizuoto.core.cli.main import run; run(['narrate', '-h']); run(['batch', '-h']);"
        "print(*{'numpy', 'ray', 'filelock', 'soundfile'} & set(sys.modules), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--cast" in done.stdout
    assert done.stderr.strip() == ""
