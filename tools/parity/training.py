"""Compare the OmniVoice trainer with upstream, live: codes, batches, losses, gradients, and tuned models' speech."""

import argparse
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from mizuoto.core import Mizuoto
from parity.environments import Worker
from parity.omnivoice import CLIPS, compare_speech
from parity.omnivoice_setup import GOLDENS, native_worker, upstream_worker
from parity.training_setup import default_params, native_trainer, upstream_trainer

Case = dict[str, Any]

TOLERANCE = 1e-5
#: After this many steps of AdamW on one batch, the losses are compared again.
STEPS, LATER_TOLERANCE = 5, 1e-4
LABELS = [
    {"text": "Rain fell all night.", "language_id": "en", "instruct": "female, low pitch"},
    {"text": "你好，世界。", "language_id": "zh", "text_pinyin": "NI3好，世界。"},
    {"text": "Bring two cups, please"},
    {"text": "The café opens at 9; don't be late!", "language_id": "en", "instruct": "whisper"},
]
#: Its batch has clips with and without conditions, a language, an instruction, a prompt and pinyin.
GOLDEN: Case = {
    "seed": 3,
    "params": {"drop_cond_ratio": 0.2, "instruct_ratio": 0.7, "only_instruct_ratio": 0.5, "use_pinyin_ratio": 1.0},
}


def random_case(draw: random.Random, rows: list[Case]) -> Case:
    method = draw.choice(["full", "lora"])
    choices: dict[str, list[object]] = {
        "drop_cond_ratio": [0.5, 1.0],
        "prompt_ratio_max": [0.0, 1.0],
        "mask_ratio_max": [0.0, 0.02],
        "language_ratio": [0.0, 1.0],
        "instruct_ratio": [0.5, 1.0],
        "only_instruct_ratio": [0.5],
        "use_pinyin_ratio": [0.5],
        "micro_batch_tokens": [1, 150],
        "gradient_checkpointing": [True],
        "lora_rank": [1, 64],
    }
    changed = {name: draw.choice(values) for name, values in choices.items() if draw.random() < 0.3}
    params = default_params(method) | {"learning_rate": 1e-3} | changed
    return {
        "method": method,
        "seed": draw.randrange(2**32),
        "params": params,
        "rows": draw.choices(rows, k=draw.randint(1, 6)),
    }


def compare_steps(ours: Worker, upstream: Worker, case: Case, scratch: Path) -> tuple[bool, float, float, float]:
    """Whether the batches are the same, and the greatest gaps in the loss, the gradients and the later losses."""
    same = ours.ask("prepare", case) == upstream.ask("prepare", case)
    if case["method"] == "lora":
        ours.ask("store_adapters", str(scratch / "adapters"))
        upstream.ask("load_weights", str(scratch / "adapters"))
    loss = abs(ours.ask("step", str(scratch / "ours")) - upstream.ask("step", str(scratch / "theirs")))
    got, wanted = load_file(scratch / "ours"), load_file(scratch / "theirs")
    if got.keys() != wanted.keys():
        return False, loss, np.inf, np.inf
    gradients = torch.stack([(got[name] - wanted[name]).abs().max() for name in wanted]).max().item()
    return same, loss, gradients, np.max([abs(ours.ask("step") - upstream.ask("step")) for _ in range(STEPS)])


def compare_tuned(method: str, scratch: Path) -> bool:
    data = scratch / "data"
    data.mkdir(exist_ok=True)
    for clip, label in zip(CLIPS, LABELS, strict=True):
        shutil.copyfile(GOLDENS / clip, data / clip)
        (data / clip).with_suffix(".txt").write_text(label["text"], encoding="utf-8")
    with Mizuoto(home=scratch / "home", device="cpu") as tts:
        tts.models.import_from(GOLDENS / "model", id="omnivoice/tiny")
        params = {"steps": 20, "learning_rate": 1e-3}
        tuned = tts.train(data, base="omnivoice/tiny", method=method, id=f"omnivoice/{method}", params=params)
    cases = [case for case in json.loads((GOLDENS / "cases.json").read_bytes()) if case["name"] in ("auto", "clone")]
    print(f"Speech of a model tuned by {method}")
    assert tuned.path
    with native_worker(tuned.path) as ours, upstream_worker(tuned.path) as upstream:
        return all([compare_speech(ours, upstream, case) for case in cases])  # noqa: C419 - each prints its line


def write_golden(upstream: Worker, rows: list[Case], scratch: Path) -> None:
    """Upstream's figures for the tests. To keep the file small, each matrix is multiplied by a fixed vector."""
    case = {**GOLDEN, "method": "full", "params": default_params("full") | GOLDEN["params"], "rows": rows * 2}
    batch = upstream.ask("prepare", case)
    record = {
        **GOLDEN,
        "clips": CLIPS,
        "rows": rows,
        "batch": batch,
        "loss": upstream.ask("step", str(scratch / "golden")),
    }
    arrays: dict[str, Any] = {
        name: (value if value.ndim == 1 else value @ torch.arange(value.shape[1]).cos()).numpy()
        for name, value in load_file(scratch / "golden").items()
    }
    np.savez_compressed(GOLDENS.parent / "train/upstream.npz", record=json.dumps(record).encode(), **arrays)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="parity training", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the random batches and settings")
    parser.add_argument("--cases", type=int, default=40, help="random batches")
    parser.add_argument("--write-golden", action="store_true", help="store upstream's figures for the tests")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        scratch, draw = Path(name), random.Random(args.seed)
        with native_trainer(GOLDENS / "model") as ours, upstream_trainer(GOLDENS / "model") as upstream:
            codes = [upstream.ask("encode", str(GOLDENS / clip)) for clip in CLIPS]
            verdicts = [codes == [ours.ask("encode", str(GOLDENS / clip)) for clip in CLIPS]]
            print(f"Codes of {len(CLIPS)} recordings: {'equal' if verdicts[0] else 'DIFFERENT'}")
            rows = [{**label, "codes": own} for label, own in zip(LABELS, codes, strict=True)]
            if args.write_golden:
                write_golden(upstream, rows, scratch)
            results = np.array(
                [compare_steps(ours, upstream, random_case(draw, rows), scratch) for _ in range(args.cases)]
            )
        loss, gradients, later = results[:, 1:].max(axis=0)
        print(f"{results[:, 0].sum():.0f} of {args.cases} random batches equal")
        print(f"Loss within {loss:.1e}, gradients within {gradients:.1e}")
        print(f"Losses of the next {STEPS} steps within {later:.1e}", flush=True)
        verdicts += [bool(results[:, 0].all()), loss <= TOLERANCE, gradients <= TOLERANCE, later <= LATER_TOLERANCE]
        verdicts += [compare_tuned(method, scratch) for method in ("full", "lora")]
    print("Equal to upstream." if all(verdicts) else "NOT equal to upstream.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
