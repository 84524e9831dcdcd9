"""Fine-tuning OmniVoice at the published size, with random weights: a step against upstream's, and LoRA's memory."""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from benchmarks.timing import hardware, interleaved, report, timed
from mizuoto.core import Mizuoto
from parity.environments import Worker
from parity.omnivoice_setup import GOLDENS, TEXT, published_size_checkpoint
from parity.training_setup import default_params, native_trainer, upstream_trainer

#: Clips of one length, all with their text, so that upstream wastes nothing on padding.
CLIPS, FRAMES = 3, 125
MOST_BYTES = 8e9
TRAINERS: dict[str, Callable[[Path], Worker]] = {"ours": native_trainer, "upstream": upstream_trainer}


def batch_case(method: str) -> dict[str, Any]:
    draw = random.Random(0)
    rows = [{"text": TEXT, "codes": [draw.choices(range(1024), k=FRAMES) for _ in range(8)]} for _ in range(CLIPS)]
    return {"method": method, "seed": 0, "params": default_params(method) | {"drop_cond_ratio": 0.0}, "rows": rows}


def compare_step(model: Path, method: str, rounds: int) -> bool:
    first_losses = {}

    def warmed_up(name: str, workers: ExitStack) -> Callable[[], float]:
        worker = workers.enter_context(TRAINERS[name](model))
        worker.ask("prepare", batch_case(method))
        first_losses[name] = worker.ask("step")
        return timed(partial(worker.ask, "step"))

    def in_a_new_process(name: str) -> float:
        with ExitStack() as workers:
            return warmed_up(name, workers)()

    with ExitStack() as workers:
        # Full training takes 10 GB before activations, so those two are never in memory together.
        steps = {
            name: partial(in_a_new_process, name) if method == "full" else warmed_up(name, workers) for name in TRAINERS
        }
        seconds = interleaved(steps, rounds, warm_up=0)
    ratio, gap = seconds["upstream"] / seconds["ours"], abs(first_losses["ours"] - first_losses["upstream"])
    figure = f"{seconds['ours']:.2f} s, upstream {seconds['upstream']:.2f} s: {ratio:.2f}x"
    verdicts = [report(f"{method}: a step", figure, ">= 1x", ratio >= 1)]
    return all([*verdicts, report(f"{method}: gap to upstream's loss", f"{gap:.1e}", "<= 1e-5", gap <= 1e-5)])


def measure_memory(model: Path, clip_seconds: list[float], steps: int) -> bool:
    """A whole run with the default params: encoding, steps, a checkpoint, a preview and the merged model."""
    speech, rate = soundfile.read(GOLDENS / "ref_loud.wav")
    with tempfile.TemporaryDirectory() as scratch:
        for number, seconds in enumerate(clip_seconds):
            soundfile.write(f"{scratch}/{number}.wav", np.resize(speech[number:], int(seconds * rate)), rate)
            Path(scratch, f"{number}.txt").write_text(TEXT, encoding="utf-8")
        with Mizuoto(home=f"{scratch}/home") as tts:
            tts.models.import_from(model, id="omnivoice/base")
        with native_trainer(model) as worker:
            worker.ask("train", f"{scratch}/home", scratch, "omnivoice/base", "lora", {"steps": steps})
            peak = worker.ask("peak_memory")
    return report("lora: peak memory of a whole run", f"{peak / 1e9:.2f} GB", "< 8 GB", peak < MOST_BYTES)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench training", description=__doc__)
    parser.add_argument("--only", choices=["lora", "full", "memory"], action="append")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=2, help="of the run whose memory is measured")
    # The first nearly fills a micro-batch, which is the most that goes through without recomputing.
    parser.add_argument("--clips", type=float, nargs="+", default=[28.5, 5], help="the seconds of that run's clips")
    parser.add_argument("--model", type=Path, help="real weights, in place of random ones")
    args = parser.parse_args(argv)
    model = args.model or published_size_checkpoint()
    print(hardware())
    verdicts = [
        measure_memory(model, args.clips, args.steps) if part == "memory" else compare_step(model, part, args.rounds)
        for part in args.only or ["lora", "full", "memory"]
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
