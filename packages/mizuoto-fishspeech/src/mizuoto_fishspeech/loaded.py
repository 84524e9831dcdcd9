"""The model in memory: from a task to streamed audio."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mizuoto.core import codes
from mizuoto.core.inference import AudioChunk, EngineError, LoadedEngine, LoadSpec, RequestContext, SynthesisTask, Voice
from mizuoto.nn import dac
from mizuoto.nn.cache import StaticCache
from mizuoto.runtime import cpu_linear, loading
from mizuoto.runtime.handles import ModelHandle
from mizuoto_fishspeech import folder, references, tuning
from mizuoto_fishspeech.codec import FRAME_STEP
from mizuoto_fishspeech.config import read_model_config
from mizuoto_fishspeech.generation import FrameGenerator, slots_for
from mizuoto_fishspeech.prefixes import Prefixes
from mizuoto_fishspeech.prompt import Conversation
from mizuoto_fishspeech.sampling import sampling_settings
from mizuoto_fishspeech.turns import drop_empty_turns, split_chunks, tag_preface

#: Frames in the first streamed piece, which comes early, and in the later ones, which decode more cheaply.
FIRST_WINDOW, WINDOW = FRAME_STEP, 2 * FRAME_STEP
#: A generous guess at slow speech: two frames for each byte of text, beside the text's own tokens.
POSITIONS_PER_BYTE = 3
#: For a block of the prompt or of the codec.
WORKING_MEMORY = 300 << 20


class LoadedFishSpeech(LoadedEngine):
    def __init__(self, spec: LoadSpec, ctx: RequestContext) -> None:
        self._device = torch.device(spec.device)
        codec_device = "cpu" if spec.options.get("codec_on_cpu") else spec.device
        with loading.repair_hint(spec.model_id):
            self.config = read_model_config(spec.model_dir)
            self.bpe = folder.load_tokenizer(spec.model_dir, self.config)
            self.codec = folder.load_codec(spec.model_dir, self.config)
            if codec_device == "cpu":
                tuning.tune_codec(self.codec)
            ctx.check_cancel()
            self.model = folder.load_language_model(spec.model_dir, self.config, spec.dtype)
            if spec.dtype == "int8":
                tuning.quantize_language_model(self.model, ctx)
            if spec.device == "cpu":
                copy = not spec.options.get("map_weights")
                cpu_linear.tune_linears(self.model, few_rows=True, copy=copy, after_layer=ctx.check_cancel)
        self.handles = (
            ModelHandle(self.model, name="fishspeech.language_model", load_device=spec.device),
            ModelHandle(self.codec, name="fishspeech.codec", load_device=codec_device),
        )
        self._voices = Prefixes()

    @torch.inference_mode()
    def prepare_voice(
        self, voice: Voice, folder: Path, options: Mapping[str, Any], ctx: RequestContext
    ) -> Mapping[str, Path]:
        if not voice.references:
            return {}
        path = folder / "codes.npy"
        references.save_codes(references.encode_references(voice.references, self.codec, ctx), path)
        return {"codes": path}

    def memory_required(self, task: SynthesisTask) -> int:
        texts = [task.text, *(reference.transcript for reference in task.voice.references)]
        positions = min(POSITIONS_PER_BYTE * len("".join(texts).encode()), self.config.max_seq_len)
        cache = StaticCache.nbytes(self.model.slow.config, slots_for(positions, self._device), self.model.dtype)
        return 2 * cache + WORKING_MEMORY  # twice, because a growing cache is copied

    @torch.inference_mode()
    def synthesize(self, task: SynthesisTask, ctx: RequestContext) -> Iterator[AudioChunk]:
        # One state for all chunks, so that the audio is that of their codes decoded in one go.
        state: dac.State = {}
        waiting: list[Tensor] = []
        for frame in self.speech_codes(task, ctx):
            waiting.append(frame)
            if len(waiting) == (WINDOW if state else FIRST_WINDOW):
                yield self._decode(waiting, state, task)
                waiting = []
        if waiting:
            yield self._decode(waiting, state, task)

    @torch.inference_mode()
    def speech_codes(self, task: SynthesisTask, ctx: RequestContext) -> Iterator[Tensor]:
        """The codes of each frame that is heard."""
        params = task.params
        limit = params.get("max_new_tokens", 0)
        if limit == 1:
            raise EngineError(
                "max_new_tokens is 1, which gives no speech: the last frame is never heard.",
                {"hint": "Use 2 or more, or 0 for no limit."},
                codes.INVALID_INPUT,
            )
        text = task.text if task.raw else drop_empty_turns(tag_preface(task.text, speaker=0))
        chunks = split_chunks(text, task.options.get("chunk_length", 300))
        conversation = self._conversation(task, ctx)
        settings = sampling_settings(params.get("temperature", 1.0), params.get("top_p", 0.9), params.get("top_k", 30))
        done = 0
        with closing(FrameGenerator(self.model, settings, ctx)) as generator:
            for number, chunk in enumerate(chunks):
                prompt = conversation.prompt(chunk)
                if number == 0 and task.voice.references:
                    self._read_voice(conversation.system, generator)
                heard = []
                for frame in generator.frames(prompt, limit, raw=task.raw):
                    done += 1
                    ctx.progress("generating", done)
                    if not frame.closing:
                        heard.append(frame.column[1:])
                        yield heard[-1]
                    elif frame.column[0] != self.config.end_id:
                        ctx.warn(self._cut_short(chunk, len(heard), limit))
                conversation.remember(chunk, torch.stack(heard, dim=1))

    def close(self) -> None:
        self.handles, self._voices = (), Prefixes()
        for name in ("model", "codec"):
            vars(self).pop(name, None)

    def _conversation(self, task: SynthesisTask, ctx: RequestContext) -> Conversation:
        voice, frames = task.voice, None
        if voice.references and "codes" in voice.cache:
            frames = references.load_codes(voice.cache["codes"], self.codec.config)
        if voice.references and frames is None:
            frames = references.encode_references(voice.references, self.codec, ctx)
        transcripts = [reference.transcript for reference in voice.references]
        return Conversation(self.bpe, self.config, transcripts, frames, raw=task.raw)

    def _read_voice(self, system: Tensor, generator: FrameGenerator) -> None:
        """A voice is read apart from the text, so the output is the same whether or not it was kept from last time."""
        if prefix := self._voices.find(system):
            generator.resume(prefix)
        else:
            self._voices.add(system, generator.read_prefix(system))

    def _decode(self, frames: list[Tensor], state: dac.State, task: SynthesisTask) -> AudioChunk:
        samples = self.codec.decode_piece(torch.stack(frames, dim=1).to(self.codec.device), state)
        return AudioChunk(samples.cpu().numpy(), self.codec.config.sample_rate, task.segment)

    def _cut_short(self, chunk: str, frames: int, limit: int) -> str:
        seconds = frames * self.codec.config.frame_samples / self.codec.config.sample_rate
        start = chunk if len(chunk) <= 40 else chunk[:40] + "..."
        if frames + 1 == limit:
            cause = f"max_new_tokens is {limit}. Raise it, or use 0 for no limit"
        else:
            cause = "the model's context is full. Try another seed, or less text"
        return f"The speech for {start!r} was cut short after {seconds:.1f} s: {cause}."
