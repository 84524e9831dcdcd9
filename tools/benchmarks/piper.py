"""Mizuoto beside piper-tts, on the same voice and in one run. Exits with 1 if a target is missed."""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property
from pathlib import Path

from piper import PiperVoice

from benchmarks.timing import hardware, interleaved, report, timed
from mizuoto.core import Mizuoto

MODEL = "piper/en_US-ljspeech-medium"
SENTENCES = Path(__file__).with_name("piper_sentences.txt").read_text(encoding="utf-8").splitlines()[1:]
PASSAGE = " ".join(SENTENCES[:10])
FORTY_WORDS = (
    "When the long winter finally ended and the roads through the mountains were open again, the travellers packed "
    "their bags, thanked the family who had sheltered them, and set off early in the morning toward the far blue sea."
)
HEAVY = ("numpy", "onnx", "onnxruntime", "torch", "piper", "mizuoto.engines")


class Bench:
    """Each public method measures one target, prints its line, and says whether it is met."""

    def __init__(self, tts: Mizuoto, home: Path, model: str, rounds: int) -> None:
        self._tts, self._home, self._model, self._rounds = tts, home, model, rounds
        tts.speak("Ready.", model=model)
        self._graph = next(home.rglob(f"{model.rpartition('/')[2]}.onnx"))

    def first_audio(self) -> bool:
        def ours() -> float:
            start = time.perf_counter()
            with closing(self._tts.stream(FORTY_WORDS, model=self._model)) as chunks:
                next(chunk for chunk in chunks if len(chunk.samples))
                seconds = time.perf_counter() - start
                for _ in chunks:  # so that no work of ours runs on into the peer's turn
                    pass
            return seconds

        theirs = timed(lambda: next(iter(self._peer.synthesize(FORTY_WORDS))))
        return self._race("first audio of a 40-word sentence", ours, theirs, 4)

    def passage(self) -> bool:
        ours = timed(lambda: self._tts.speak(PASSAGE, model=self._model))
        return self._race("a 10-sentence passage", ours, timed(lambda: list(self._peer.synthesize(PASSAGE))), 1.25)

    def cold(self) -> bool:
        out = self._home / "out.wav"
        ours = timed(lambda: self._run(_script("mizuoto"), "speak", SENTENCES[0], "-m", self._model, "-o", out))
        theirs = timed(lambda: self._run(_script("piper"), "-m", self._graph, "-f", out, "--", SENTENCES[0]))
        met = self._race("command line, cold, one sentence", ours, theirs, 1.2)

        def first_ever() -> float:
            for entry in list(self._home.rglob("graphs-*")):
                shutil.rmtree(entry, ignore_errors=True)
            return ours()

        print(f"{'  the same, with no optimised graphs yet':<44} {interleaved({'': first_ever}, 3, 0)['']:.2f} s")
        return met

    def errors(self) -> bool:
        from benchmarks.piper_errors import word_error_rate

        takes = [self._tts.speak(text, model=self._model, seed=seed) for seed, text in enumerate(SENTENCES)]
        ours = word_error_rate(SENTENCES, [(take.samples, take.sample_rate) for take in takes])
        chunks = [next(iter(self._peer.synthesize(text))) for text in SENTENCES]
        theirs = word_error_rate(SENTENCES, [(chunk.audio_float_array, chunk.sample_rate) for chunk in chunks])
        return report(
            "whisper-base word error rate", f"{ours:.1%} (piper-tts {theirs:.1%})", "4% or less", ours <= 0.04
        )

    def help(self) -> bool:
        contenders = {
            "ours": timed(lambda: self._run(_script("mizuoto"), "--help")),
            "click": timed(lambda: self._run(sys.executable, "-c", "import click")),
        }
        ours, click = interleaved(contenders, self._rounds * 3).values()
        figure = f"{ours / click:.2f}x ({ours * 1000:.0f} ms, import click {click * 1000:.0f} ms)"
        quick = report("mizuoto --help", figure, "within 2x", ours <= 2 * click)
        heavy = sorted(
            name for name in HEAVY if _among(name, [*self._imports("--help"), *self._imports("model", "list")])
        )
        return report("heavy imports of --help and model list", ", ".join(heavy) or "none", "none", not heavy) and quick

    @cached_property
    def _peer(self) -> PiperVoice:
        return PiperVoice.load(self._graph)

    def _race(self, label: str, ours: Callable[[], float], theirs: Callable[[], float], target: float) -> bool:
        mine, peer = interleaved({"ours": ours, "theirs": _then_rest(theirs)}, self._rounds).values()
        figure = f"{peer / mine:.2f}x ({mine * 1000:.0f} ms, piper-tts {peer * 1000:.0f} ms)"
        return report(label, figure, f"{target}x", peer / mine >= target)

    def _run(self, *command: str | Path, **variables: str) -> str:
        environment = os.environ | {"MIZUOTO_HOME": str(self._home)} | variables
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr

    def _imports(self, *arguments: str) -> list[str]:
        log = self._run(_script("mizuoto"), *arguments, PYTHONPROFILEIMPORTTIME="1")
        names = [line.rpartition("|")[2].strip() for line in log.splitlines()]
        assert "click" in names, "the imports were not logged"
        return names


def _then_rest(measure: Callable[[], float]) -> Callable[[], float]:
    """onnxruntime's threads spin for a while after piper-tts's run, which would take a core from the next turn."""

    def rested() -> float:
        seconds = measure()
        time.sleep(0.2)
        return seconds

    return rested


def _among(package: str, modules: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for module in modules)


def _script(name: str) -> Path:
    return Path(sysconfig.get_path("scripts"), name)


def main(argv: list[str]) -> int:
    targets = ["first_audio", "passage", "cold", "help", "errors"]
    parser = argparse.ArgumentParser(prog="bench piper", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=targets, default=targets)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--home", type=Path, help="a folder that keeps the voice between runs")
    arguments = parser.parse_args(argv)
    print(f"{arguments.model} on {hardware()}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = arguments.home or Path(scratch)
        with Mizuoto(home=home) as tts:
            bench = Bench(tts, home, arguments.model, arguments.rounds)
            results = [getattr(bench, target)() for target in arguments.only]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
