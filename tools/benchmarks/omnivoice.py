"""OmniVoice at the published size in float32, beside upstream: a step's time, the time to load, and peak memory."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from benchmarks.timing import hardware, interleaved, report
from parity.environments import Worker
from parity.omnivoice_setup import GOLDENS, TEXT, TRANSCRIPT, native_worker, published_size_checkpoint, upstream_worker

Workers = Mapping[str, Worker]

STARTERS: dict[str, Callable[[Path], Worker]] = {"ours": native_worker, "upstream": upstream_worker}
CLONING, OWN_VOICE, LOADING = 1.5, 1.1, 2.0
REFERENCE_SECONDS, TARGET_SECONDS, FRAME_RATE = 5.8, 5.0, 25


def write_reference(path: Path) -> None:
    samples, rate = soundfile.read(GOLDENS / "ref_loud.wav", dtype="int16")
    soundfile.write(path, np.resize(samples, round(REFERENCE_SECONDS * rate)), rate)


def generate(worker: Worker, steps: int, **args: object) -> Any:
    """The seconds that each stage took, and the positions that went through the model in a step."""
    settings = {"duration": TARGET_SECONDS, "num_step": steps, "preprocess_prompt": False, **args}
    return worker.ask("generate", {"seed": 1, "text": TEXT, "args": settings}, None)


def compare(label: str, seconds: Mapping[str, float], target: float | None = None) -> bool:
    ratio = seconds["upstream"] / seconds["ours"]
    figure = f"{seconds['ours']:.2f} s against {seconds['upstream']:.2f} s: {ratio:.2f}x"
    if target is None:
        print(f"{label:<44} {figure}", flush=True)
        return True
    return report(label, figure, f">= {target:g}x", ratio >= target)


def stage_seconds(workers: Workers, rounds: int, steps: int, **args: object) -> dict[str, dict[str, float]]:
    """Medians by stage and then by worker. The stage "steps" is divided by their number."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in workers}

    def step(name: str) -> float:
        runs[name].append(generate(workers[name], steps, **args))
        return runs[name][-1]["steps"] / steps

    stages = {"steps": interleaved({name: partial(step, name) for name in workers}, rounds, warm_up=0)}
    for stage in {"encode", "decode"} & set(runs["ours"][0]):
        stages[stage] = {name: float(np.median([run[stage] for run in runs[name]])) for name in workers}
    return stages


def measure_speech(workers: Workers, reference: Path, rounds: int, steps: int) -> list[bool]:
    # This also warms both up.
    unguided = {name: generate(worker, 1, guidance_scale=0.0)["positions"] for name, worker in workers.items()}
    cloning = stage_seconds(workers, rounds, steps, ref_audio=str(reference), ref_text=TRANSCRIPT)
    met = [
        compare("a cloning step", cloning["steps"], CLONING),
        compare("an own-voice step", stage_seconds(workers, rounds, steps)["steps"], OWN_VOICE),
        compare(f"encoding a {REFERENCE_SECONDS:g} s reference", cloning["encode"]),
        compare(f"decoding {TARGET_SECONDS:g} s", cloning["decode"]),
    ]
    guided = generate(workers["ours"], 1)["positions"]
    figure = f"{unguided['ours']} ({guided} guided) against {unguided['upstream']}"
    no_row = guided - unguided["ours"] == TARGET_SECONDS * FRAME_RATE and 2 * unguided["ours"] == unguided["upstream"]
    met.append(report("positions in a step at guidance 0", figure, "no second row", no_row))
    if sys.platform != "win32":
        peak = {name: worker.ask("peak_memory") / 1e9 for name, worker in workers.items()}
        figure = f"{peak['ours']:.2f} GB against {peak['upstream']:.2f} GB"
        met.append(report("peak memory", figure, "no higher", peak["ours"] <= peak["upstream"]))
    return met


def seconds_to_load(name: str, model: Path) -> float:
    """From the start of a new process, with the files in the page cache."""
    with STARTERS[name](model) as worker:
        return worker.seconds_to_ready


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench omnivoice", description=__doc__)
    parser.add_argument("--model", type=Path, help="real weights, in place of random ones of the published size")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2, help="decoding steps in each round")
    args = parser.parse_args(argv)
    model = args.model or published_size_checkpoint()
    print(f"{hardware()}, torch {version('torch')}, float32, {'real' if args.model else 'random'} weights", flush=True)
    with tempfile.TemporaryDirectory() as scratch, native_worker(model) as ours, upstream_worker(model) as upstream:
        reference = Path(scratch, "reference.wav")
        write_reference(reference)
        met = measure_speech({"ours": ours, "upstream": upstream}, reference, args.rounds, args.steps)
    loading = interleaved({name: partial(seconds_to_load, name, model) for name in STARTERS}, args.rounds, warm_up=0)
    met.append(compare("start to loaded", loading, LOADING))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
