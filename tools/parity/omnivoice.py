"""Compare OmniVoice with upstream, live: its text and silence rules on random input, and whole generations."""

import argparse
import json
import math
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from parity.environments import Worker
from parity.omnivoice_setup import GOLDENS, TEXT, native_worker, published_size_checkpoint, upstream_worker

Case = dict[str, Any]

AUDIO_TOLERANCE = 2e-4
CLIPS = ["ref_loud.wav", "ref_quiet.wav", "ref_pauses.wav", "ref_stereo.wav"]
FRAGMENTS = [
    *" \t\n\r.,;:!?。，！？（）()\"'”》]…\u3000\u0301",
    *[" "] * 8,
    *["Dr.", "e.g.", "No.", "vs.", "3.50", "river", "Café", "你好", "すし", "안녕", "नमस्ते", "مرحبا", "สวัสดี", "🙂"],
    *["[laughter]", "[question-ah]", "[B EY1 S]", "ZHE2", "<|denoise|>"],
]
#: Few steps, because upstream takes seconds for each on a CPU.
LARGE_CASES: list[Case] = [
    {"name": "own voice", "seed": 1, "text": TEXT, "args": {"num_step": 4, "duration": 2.0}},
    {
        "name": "clone",
        "seed": 2,
        "text": "Bring two cups, please.",
        "args": {"num_step": 4, "ref_audio": "ref_stereo.wav", "ref_text": "Rain fell all night", "language": "en"},
    },
    {
        "name": "designed batch",
        "seed": 3,
        "text": ["Oh [sigh] well.", "你好。"],
        "args": {"num_step": 3, "instruct": ["female, whisper", "male"], "class_temperature": 0.7, "guidance_scale": 0},
    },
]


def rule_checks(upstream: Worker, draw: random.Random) -> Iterator[tuple[str, list[list[object]]]]:
    """The name of a call that both workers answer, and the arguments to try."""

    def words(most: int) -> str:
        return "".join(draw.choices(FRAGMENTS, k=draw.randint(1, most)))

    def pcm() -> list[int]:
        levels = draw.choices([0, 100, 103, 104, 105, 3000], k=draw.randint(1, 6))
        return [level for level in levels for _ in range(draw.randint(1, 16000))]

    attributes = upstream.ask("attributes")
    yield "languages", [[]]
    yield "weights", [[]]
    pairs = [value if value in ("whisper", "耳语") else f"{value}, whisper" for value in attributes]
    yield "instruct", [[pair, text] for pair in pairs for text in ("Hello.", "你好。")]
    yield "read_text", [[words(40), f"Yes{words(5)}", draw.randint(1, 60)] for _ in range(3000)]
    yield "shorten", [[pcm(), *draw.choice([(200, 100, 200), (500, 100, 100)])] for _ in range(200)]


def random_case(draw: random.Random, name: str) -> Case:
    """A batch with settings that no golden has, the ends of their ranges among them."""
    rows = draw.randint(1, 3)
    texts = [f"So {''.join(draw.choices(FRAGMENTS, k=draw.randint(1, 14)))} then" for _ in range(rows)]
    choices: dict[str, list[object]] = {
        "language": ["en", "zh", "Swahili", "yue"],
        "instruct": ["male", "女，耳语", "elderly, indian accent", "河南话"],
        "speed": [0.6, 1.7, 4.0],
        "duration": [0.2, 1.01, 3.3],
        "guidance_scale": [-0.5, 0.0, 0.7, 9.0],
        "class_temperature": [0.1, 3.0],
        "position_temperature": [0.3, 20.0],
        "layer_penalty_factor": [-1.0, 0.0, 12.0],
        "t_shift": [0.01, 1.0, 4.0],
        "denoise": [False],
        "preprocess_prompt": [False],
        "postprocess_output": [False],
        "audio_chunk_threshold": [0.0, 2.0],
        "audio_chunk_duration": [0.5, 2.0],
        "pad_duration": [0.0, 0.33],
        "fade_duration": [0.0, 5.0],
    }
    args = {name: draw.choice(values) for name, values in choices.items() if draw.random() < 0.35}
    if draw.random() < 0.5:
        args |= {
            "ref_audio": draw.choice(CLIPS),
            "ref_text": draw.choice(["It was late, and we left", "天黑了，我们走吧"]),
        }
    return {"name": name, "seed": draw.getrandbits(32), "text": texts, "args": {**args, "num_step": draw.randint(1, 9)}}


def compare_prompts(ours: Worker, upstream: Worker) -> bool:
    """Each side stores a voice, and the other reads it."""
    equal = 0
    with tempfile.TemporaryDirectory() as scratch:
        for clip in CLIPS:
            read = []
            for writer, reader in ((ours, upstream), (upstream, ours)):
                writer.ask("store_prompt", str(GOLDENS / clip), "Some words", f"{scratch}/prompt.pt")
                read.append(reader.ask("stored_prompt", f"{scratch}/prompt.pt"))
            equal += read[0][:2] == read[1][:2] and math.isclose(read[0][2], read[1][2], rel_tol=1e-6)
    print(f"  {'prompt.pt':<20} {equal} of {len(CLIPS)} equal")
    return equal == len(CLIPS)


def compare_rules(ours: Worker, upstream: Worker, seed: int) -> bool:
    good = True
    for call, trials in rule_checks(upstream, random.Random(seed)):
        wrong = [arguments for arguments in trials if ours.ask(call, *arguments) != upstream.ask(call, *arguments)]
        print(f"  {call:<20} {len(trials) - len(wrong)} of {len(trials)} equal", *[str(w)[:200] for w in wrong[:3]])
        good &= not wrong
    return good


def compare_speech(ours: Worker, upstream: Worker, case: Case) -> bool:
    if clips := case["args"].get("ref_audio"):
        paths = [str(GOLDENS / clip) for clip in clips] if isinstance(clips, list) else str(GOLDENS / clips)
        case = {**case, "args": {**case["args"], "ref_audio": paths}}
    with tempfile.TemporaryDirectory() as scratch:
        results = []
        for worker in (ours, upstream):
            worker.ask("generate", case, f"{scratch}/result.npz")
            with np.load(f"{scratch}/result.npz") as stored:
                results.append(dict(stored))
    got, wanted = results
    if any(got[name].shape != wanted[name].shape for name in wanted):
        print(f"  {case['name']:<20} DIFFERS in length for {case}")
        return False
    changed, gap = int((got["codes"] != wanted["codes"]).sum()), np.abs(got["audio"] - wanted["audio"]).max()
    good = not changed and gap <= AUDIO_TOLERANCE and np.array_equal(got["next_rand"], wanted["next_rand"])
    summary = f"{changed} of {wanted['codes'].size} codes changed, audio within {gap:.1e}"
    print(f"  {case['name']:<20} {summary}{'' if good else f': DIFFERS for {case}'}", flush=True)
    return bool(good)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="parity omnivoice", description=__doc__)
    parser.add_argument("--size", choices=["tiny", "published", "both"], default="both")
    parser.add_argument("--model", type=Path, help="real weights, in place of random ones of the published size")
    parser.add_argument("--seed", type=int, default=0, help="for the random texts, silences and settings")
    parser.add_argument("--cases", type=int, default=40, help="random requests to the tiny checkpoint")
    args = parser.parse_args(argv)
    verdicts = []
    if args.size != "published":
        print("Tiny checkpoint")
        with native_worker(GOLDENS / "model") as ours, upstream_worker(GOLDENS / "model") as upstream:
            verdicts += [compare_rules(ours, upstream, args.seed), compare_prompts(ours, upstream)]
            draw = random.Random(args.seed)
            cases = json.loads((GOLDENS / "cases.json").read_bytes())
            cases += [random_case(draw, f"random {number}") for number in range(args.cases)]
            verdicts += [compare_speech(ours, upstream, case) for case in cases]
    if args.size != "tiny":
        model = args.model or published_size_checkpoint()
        print(f"Published size, {'weights from ' + str(model) if args.model else 'random weights'}")
        with native_worker(model) as ours, upstream_worker(model) as upstream:
            verdicts += [compare_speech(ours, upstream, case) for case in LARGE_CASES]
    print("Equal to upstream." if all(verdicts) else "NOT equal to upstream.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
