"""`mizuoto narrate`: its memory on a long book, and its time against `mizuoto speak -f`."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import hardware, interleaved, report, timed
from mizuoto.core import Mizuoto

_PIPER = "piper/en_US-ljspeech-medium"
_WORDS_A_CHAPTER = 2500


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["memory", "time"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args(argv)
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        met = arguments.only == "time" or _memory(Path(name))
        if arguments.only != "memory":
            _time(Path(name), arguments.rounds)
    return 0 if met else 1


def _memory(folder: Path) -> bool:
    flags = ["-m", "dummy/default", "-p", "speed=4"]
    short, long = (_run(folder, "narrate", str(_book(folder, words)), *flags) for words in (5000, 100_000))
    figure = f"{short:.0f} MB, {long:.0f} MB: {long / short:.2f}x"
    return report("Peak memory, 5,000 and 100,000 words", figure, "<= 1.2x", long <= 1.2 * short)


def _time(folder: Path, rounds: int) -> None:
    with Mizuoto(folder / "home") as tts:
        tts.load(_PIPER)
    book = str(_book(folder, 300))

    def afresh() -> None:
        shutil.rmtree(folder / "home" / "cache" / "studio", ignore_errors=True)
        _run(folder, "narrate", book, "-m", _PIPER)

    speak = timed(lambda: _run(folder, "speak", "-f", book, "-m", _PIPER, "--seed", "0"))
    seconds = interleaved({"speak": speak, "narrate": timed(afresh)}, rounds, warm_up=0)
    again = timed(lambda: _run(folder, "narrate", book, "-m", _PIPER))()
    ratio = seconds["narrate"] / seconds["speak"]
    print(f"300 words: speak {seconds['speak']:.2f} s, narrate {seconds['narrate']:.2f} s ({ratio:.2f}x)")
    print(f"narrate again, from the cache: {again:.2f} s")


def _book(folder: Path, words: int) -> Path:
    """Sentences of shuffled words, so that none is repeated and the cache saves nothing."""
    sentences = Path(__file__).with_name("piper_sentences.txt").read_text(encoding="utf-8")
    vocabulary, rng = [word for word in sentences.lower().split() if word.isalpha()], random.Random(0)
    parts, written = [], 0
    while written < words:
        if written % _WORDS_A_CHAPTER < 6:
            parts.append(f"\n\n# Chapter {written // _WORDS_A_CHAPTER + 1}\n\n")
        count = min(rng.randint(6, 24), max(6, _WORDS_A_CHAPTER - written % _WORDS_A_CHAPTER))
        parts.append(" ".join(rng.choices(vocabulary, k=count)).capitalize() + rng.choice([". ", ". ", ".\n\n"]))
        written += count
    path = folder / f"{words}.md"
    path.write_text("".join(parts), encoding="utf-8")
    return path


def _run(folder: Path, *arguments: str) -> float:
    """The command's peak resident memory, in MB."""
    command = [sys.executable, "-m", "mizuoto.core", *arguments, "-o", str(folder / "out.wav")]
    environment = os.environ | {"MIZUOTO_HOME": str(folder / "home")}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
