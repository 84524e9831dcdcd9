"""What int8 costs on real weights: SmolLM2's perplexity and wav2vec2's transcripts, by each kernel that runs here."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import soundfile
import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoModelForCTC, AutoProcessor, AutoTokenizer

from benchmarks.timing import hardware, report
from mizuoto.runtime.int8 import Int8Linear, kernels

DATA = Path(__file__).parents[2] / "packages/mizuoto-runtime/tests/data"
LANGUAGE_MODEL, RECOGNISER = "HuggingFaceTB/SmolLM2-135M-Instruct", "facebook/wav2vec2-base-960h"
MOST_TOKENS = 2048


def in_int8(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """All but the output head, as in the engines."""
    for kernel in kernels.available(few_rows=False):
        copy = deepcopy(model)
        for name, layer in model.named_modules():
            if isinstance(layer, nn.Linear) and name != "lm_head":
                copy.set_submodule(name, Int8Linear(layer.weight, layer.bias, kernel))
        yield kernel.name, copy


def perplexity(text: str) -> Iterator[bool]:
    model = AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.float32)
    ids = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)(text, return_tensors="pt").input_ids[:, :MOST_TOKENS]
    before = float(model(ids, labels=ids).loss.exp())
    for name, quantised in in_int8(model):
        after = float(quantised(ids, labels=ids).loss.exp())
        figure = f"{before:.2f} to {after:.2f}, {after / before - 1:+.1%}"
        yield report(f"perplexity on {ids.shape[1]} tokens, {name}", figure, "+3% at most", after <= 1.03 * before)


def transcripts() -> Iterator[bool]:
    model, processor = AutoModelForCTC.from_pretrained(RECOGNISER), AutoProcessor.from_pretrained(RECOGNISER)
    waves = [soundfile.read(path, dtype="float32")[0] for path in sorted(DATA.glob("*.ogg"))]
    clips = [processor(wave, sampling_rate=16000, return_tensors="pt").input_values for wave in waves]

    def heard(recogniser: nn.Module) -> list[str]:
        return [processor.batch_decode(recogniser(clip).logits.argmax(-1))[0] for clip in clips]

    expected = heard(model)
    for name, quantised in in_int8(model):
        same = sum(ours == theirs for ours, theirs in zip(heard(quantised), expected, strict=True))
        yield report(f"transcripts, {name}", f"{same} of {len(clips)} the same", "all", same == len(clips))


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench quality", description=__doc__)
    parser.add_argument("--text", type=Path, default=DATA / "prose.txt", help="other prose to score")
    path = parser.parse_args(argv).text
    if not path.is_file():
        parser.error(f"{path} is not a file")
    print(hardware())
    with torch.no_grad():
        met = [*perplexity(path.read_text(encoding="utf-8", errors="replace")), *transcripts()]
    return 0 if all(met) else 1
