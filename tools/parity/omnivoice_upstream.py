"""Upstream OmniVoice as a worker, in its own environment. `omnivoice_native` answers the same calls."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import torch
from omnivoice.models import omnivoice as upstream
from omnivoice.utils import audio, lang_map, text

from parity.serving import Recorder, serve


def main(folder: str, dtype: str, device: str) -> None:
    import_module("transformers").logging.disable_progress_bar()
    model = upstream.OmniVoice.from_pretrained(folder, dtype=getattr(torch, dtype), device_map=device)
    recorder, positions = Recorder(torch.get_device_module(device).synchronize), []
    recorder.watch(model, "_generate_iterative", "steps")
    recorder.watch(model.audio_tokenizer, "encode", "encode")
    recorder.watch(model.audio_tokenizer, "decode", "decode")
    model.llm.layers[0].mlp.register_forward_pre_hook(lambda _, inputs: positions.append(inputs[0].shape[:2].numel()))

    def generate(case: dict[str, Any], output: str | None) -> object:
        recorder.results.clear()
        torch.manual_seed(case["seed"])
        waves = model.generate(case["text"], **case["args"])
        if output:
            arrays = {"audio": np.concatenate(waves), "next_rand": torch.rand(4).numpy()}
            arrays["codes"] = torch.cat([codes for batch in recorder.results["steps"] for codes in batch], 1).numpy()
            np.savez(output, **arrays)  # type: ignore[arg-type]
        return {"positions": positions[-1]}

    def shorten(pcm: list[int], pause_ms: int, lead_ms: int, tail_ms: int) -> object:
        samples = np.array([pcm], np.float32) / 32768
        return (audio.remove_silence(samples, 24000, pause_ms, lead_ms, tail_ms)[0] * 32768).tolist()

    def read_text(words: str, transcript: str, length: int) -> object:
        combined = upstream._combine_text(words, transcript)
        ids = upstream._tokenize_with_nonverbal_tags(f"<|text_start|>{combined}<|text_end|>", model.text_tokenizer)
        return {
            "ids": ids[0].tolist(),
            "frames": model._estimate_target_tokens(words, transcript, length),
            "chunks": text.chunk_text_punctuation(words, length, 3),
            "full stop": text.add_punctuation(words),
        }

    def stored_prompt(path: str) -> object:
        prompt = upstream.VoiceClonePrompt.load(path)
        return [prompt.ref_audio_tokens.tolist(), prompt.ref_text, prompt.ref_rms]

    serve(
        {
            "stored_prompt": stored_prompt,
            "store_prompt": lambda clip, words, path: model.create_voice_clone_prompt(clip, words).save(path),
            "generate": generate,
            "repeat": torch.inference_mode()(recorder.seconds_to_repeat),
            "shorten": shorten,
            "read_text": read_text,
            "weights": lambda: [
                model.duration_estimator.calculate_total_weight(chr(code)) for code in range(sys.maxunicode + 1)
            ],
            "languages": lambda: lang_map.LANG_NAME_TO_ID,
            "instruct": lambda given, words: upstream._resolve_instruct(given, bool(upstream._ZH_RE.search(words))),
            "attributes": lambda: sorted(upstream._INSTRUCT_ALL_VALID),
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
