"""Our OmniVoice as a worker, taking upstream's arguments. `omnivoice_upstream` answers the same calls."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mizuoto.core.inference import (
    LoadSpec,
    Reference,
    RequestContext,
    Row,
    SynthesisTask,
    Voice,
    get_engine,
    get_runtime,
)
from mizuoto.engines.omnivoice import chunking, duration, instruct_from, loaded, silence, text
from mizuoto.engines.omnivoice.model import OmniVoiceModel
from mizuoto.engines.omnivoice.reference import VoicePrompt
from mizuoto.engines.omnivoice.vocabulary import vocabulary
from parity.serving import Recorder, serve


def attributes_of(instruct: str) -> dict[str, str]:
    given = [value.strip().lower() for value in instruct.replace("，", ",").split(",") if value]
    known = vocabulary()
    values = [known.aliases.get(value, value) for value in given]
    return {group: value for value in values for group, members in known.attributes.items() if value in members}


def row_of(words: str, args: dict[str, Any]) -> Row:
    """Settings go in `params` whatever their kind: the engine reads them from either place."""
    references = (Reference(Path(args["ref_audio"]), args["ref_text"]),) if "ref_audio" in args else ()
    voice = Voice(references=references, attributes=attributes_of(args.get("instruct") or ""))
    language = args.get("language")
    language = next((code for code, name in vocabulary().languages.items() if name == language), language)
    return Row(text=words, voice=voice, language=language, params=args)


def task_of(case: dict[str, Any]) -> SynthesisTask:
    first, *rest = (
        row_of(words, {name: arg[index] if isinstance(arg, list) else arg for name, arg in case["args"].items()})
        for index, words in enumerate(case["text"] if isinstance(case["text"], list) else [case["text"]])
    )
    return SynthesisTask(**vars(first), more_rows=tuple(rest), raw=True)


def count_work(model: OmniVoiceModel) -> dict[str, int]:
    """Kept up to date with the last step's positions, and the operations of its floating-point linear layers."""
    work: dict[str, int] = {}

    def count(layer: torch.nn.Linear, inputs: tuple[torch.Tensor, ...]) -> None:
        work["operations"] += 2 * inputs[0].numel() * layer.out_features

    model.register_forward_pre_hook(lambda _, inputs: work.update(positions=inputs[0].shape[1], operations=0))
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(count)
    return work


def main(folder: str, dtype: str, device: str) -> None:
    runtime = get_runtime("torch")
    device = runtime.resolve_device(device, ["cuda", "cpu"])
    spec = LoadSpec(model_id="omnivoice/parity", model_dir=Path(folder), variant="v0", dtype=dtype, device=device)
    engine = get_engine("omnivoice").load(spec, runtime, RequestContext())
    assert isinstance(engine, loaded.LoadedOmniVoice)
    runtime.run(engine, 0, lambda: None)
    recorder, work = Recorder(torch.get_device_module(device).synchronize), count_work(engine.model)
    recorder.watch(loaded, "unmask", "steps")
    recorder.watch(engine.codec, "encode", "encode")
    recorder.watch(engine.codec, "decode", "decode")

    def generate(case: dict[str, Any], output: str | None) -> object:
        recorder.results.clear()
        ctx = RequestContext(case["seed"], make_generator=runtime.generator)
        chunks = sorted(engine.synthesize(task_of(case), ctx), key=lambda chunk: chunk.segment)
        if output:
            np.savez(
                output,
                audio=np.concatenate([chunk.samples for chunk in chunks]),
                codes=np.concatenate([codes for batch in recorder.results["steps"] for codes in batch], 1),
                next_rand=torch.rand(4, generator=ctx.generator_for("cpu")).numpy(),
            )
        return work

    def shorten(pcm: list[int], pause_ms: int, lead_ms: int, tail_ms: int) -> object:
        samples = np.array(pcm, np.float32) / np.float32(32768)
        kept = silence.shorten_silences(samples, 24000, pause_ms=pause_ms, lead_ms=lead_ms, tail_ms=tail_ms)
        return (kept * 32768).tolist()

    def read_text(words: str, transcript: str, length: int) -> object:
        return {
            "ids": engine.writer.text_ids(text.model_text(transcript, words), raw=True),
            "frames": max(1, int(duration.estimate_frames(words, duration.Pace(transcript, length)))),
            "chunks": chunking.upstream_chunks(words, length),
            "full stop": text.with_full_stop(words),
        }

    def store_prompt(clip: str, words: str, path: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            voice = Voice(references=(Reference(Path(clip), words),))
            shutil.copy(engine.prepare_voice(voice, Path(scratch), {}, RequestContext())["prompt"], path)

    def stored_prompt(path: str) -> object:
        prompt = VoicePrompt.load(Path(path), engine.codec)
        return prompt and [prompt.codes.tolist(), prompt.transcript, prompt.rms]

    serve(
        {
            "stored_prompt": stored_prompt,
            "store_prompt": store_prompt,
            "generate": generate,
            "repeat": torch.inference_mode()(recorder.seconds_to_repeat),
            "weight_bytes": lambda: engine.handles[0].size,
            "shorten": shorten,
            "read_text": read_text,
            "weights": lambda: [duration.weight(chr(code)) for code in range(sys.maxunicode + 1)],
            "languages": lambda: {name.lower(): code for code, name in vocabulary().languages.items()},
            "instruct": lambda given, words: instruct_from(attributes_of(given), words),
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
