"""The blocks on published weights."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from mizuoto.nn.dsp import resample
from mizuoto.nn.hubert import Hubert, HubertConfig
from mizuoto.nn.rope import Rope
from mizuoto.nn.transformer import GrowingCache
from mizuoto.runtime import accel, loading
from mizuoto.text.tokenize.bpe import load_bpe

pytestmark = pytest.mark.hub

WAV2VEC2, SMOLLM = "facebook/wav2vec2-base-960h", "HuggingFaceTB/SmolLM2-135M-Instruct"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def downloaded(repository, name):
    return Path(hf_hub_download(repository, name))


def spoken_by_piper(text):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(*(downloaded("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))
    chunks = voice.synthesize(text, SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return resample(torch.from_numpy(samples), voice.config.sample_rate, 16000)


@torch.inference_mode()
def test_the_hubert_stack_transcribes_pipers_speech():
    config = HubertConfig.from_hugging_face(loading.read_json(downloaded(WAV2VEC2, "config.json")))
    state = loading.fold_weight_norm(loading.load_state_dict(downloaded(WAV2VEC2, "model.safetensors")))
    hubert = Hubert(config, accel.Site("test.wav2vec2"))
    unused = ["lm_head.*", "*.masked_spec_embed"]
    loading.load_into(hubert, state, ignore=unused, rename=lambda name: name.removeprefix("wav2vec2."))
    letters = {index: letter for letter, index in json.loads(downloaded(WAV2VEC2, "vocab.json").read_bytes()).items()}
    text = "We walked along the river until the rain began to fall"
    wave = spoken_by_piper(f"{text}.")

    hidden = hubert(((wave - wave.mean()) / wave.std())[None])[-1][0]

    best = (hidden @ state["lm_head.weight"].T + state["lm_head.bias"]).argmax(-1).tolist()
    heard = "".join(letters[index] for index, _ in groupby(best) if index).replace("|", " ")
    assert heard.split() == text.upper().split()


@torch.inference_mode()
def test_the_transformer_and_bpe_give_the_greedy_text_of_transformers(ported):
    theirs = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    tokenizer, bpe = AutoTokenizer.from_pretrained(SMOLLM), load_bpe(downloaded(SMOLLM, "tokenizer.json"))
    prompt = "<|im_start|>user\nWhy is the café's sky blue? 🙂<|im_end|>\n<|im_start|>assistant\n"
    given = tokenizer(prompt, return_tensors="pt")
    expected = tokenizer.decode(theirs.generate(**given, max_new_tokens=24, do_sample=False)[0])
    ours, embeddings, config = ported(theirs.model), theirs.model.embed_tokens.weight, theirs.config

    ids, seen, caches = bpe.encode(prompt), 0, [GrowingCache() for _ in ours.layers]
    for _ in range(24):
        rope = Rope.at(torch.arange(seen, len(ids)), config.head_dim, config.rope_parameters["rope_theta"])
        hidden = ours(embeddings[ids[seen:]][None], rope, causal=seen == 0, caches=caches)
        seen = len(ids)
        ids.append(int((embeddings @ hidden[0, -1]).argmax()))

    assert bpe.decode(ids) == expected
    assert len(expected.removeprefix(prompt).split()) > 10
