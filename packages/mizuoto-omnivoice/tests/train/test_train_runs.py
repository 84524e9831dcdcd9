import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from mizuoto.core import MizuotoError
from mizuoto.core.inference import RequestContext
from mizuoto.engines.omnivoice.train import tuning


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def command_line(client, data, name, params):
    """The arguments of `python`, and an environment, for a run in another process."""
    flags = [f"--param={key}={value}" for key, value in {"learning_rate": 0.003, "preview_steps": 0, **params}.items()]
    arguments = ["train", str(data), "--base=omnivoice/tiny", "--method=full", f"--id={name}", "--device=cpu", "--json"]
    environment = {**os.environ, "MIZUOTO_HOME": str(client.home), "OMP_NUM_THREADS": "1"}
    return ["-m", "mizuoto.core", *arguments, *flags], environment


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_tuned_model_has_the_published_layout_and_speaks_as_its_preview(tune, client, goldens, load, method):
    result = tune(method, steps=12, save_steps=8, preview_steps=3)
    assert len(result.losses) == 12
    assert result.losses[-1] < result.losses[0] - 1
    published, tuned = contents(goldens / "model"), contents(result.path)
    assert contents(client.home / "models/omnivoice/tiny") == published
    assert tuned.keys() == published.keys()
    assert [str(name) for name in published if tuned[name] != published[name]] == ["model.safetensors"]

    before, after = load_file(goldens / "model/model.safetensors"), load_file(result.path / "model.safetensors")
    assert {name: (t.shape, t.dtype) for name, t in after.items()} == {n: (t.shape, t.dtype) for n, t in before.items()}
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    adapted = {name for name in before if name.endswith(("_proj.weight", "audio_heads.weight"))}
    assert len(adapted) == 3 * 7 + 1
    assert changed == (adapted if method == "lora" else before.keys() - {"codebook_layer_offsets"})

    assert [path.name for path in result.previews] == ["preview-000008.wav", "preview-000012.wav"]
    speech = tuning.SynthesisTask(text="你好，世界。", params={"num_step": 3})
    context = RequestContext(42, make_generator=lambda device, seed: torch.Generator().manual_seed(seed))
    (chunk,) = load(result.path).synthesize(speech, context)
    np.testing.assert_allclose(soundfile.read(result.previews[-1])[0], chunk.samples, atol=2e-4)
    assert client.speak("Hello there.", model=result.model, params={"num_steps": 2}).notices == result.notices


def test_one_clip_is_overfitted_until_the_model_speaks_its_codes(tune, client, loaded, goldens, tmp_path, generated):
    samples, rate = soundfile.read(goldens / "ref_loud.wav", dtype="float32", start=4800, frames=13 * 960)
    (tmp_path / "one").mkdir()
    soundfile.write(tmp_path / "one/clip.wav", samples, rate)
    (tmp_path / "one/clip.txt").write_text("Rain fell.")
    with torch.no_grad():
        codes = tuning.encode_recording(loaded.codec, torch.device("cpu"), torch.from_numpy(samples), rate)
    assert codes.unique(dim=1).shape == (8, 13)

    result = tune("full", source=tmp_path / "one", steps=300, learning_rate=0.02)
    for model in ("omnivoice/tiny", result.model):
        client.speak("Rain fell.", model=model, raw=True, seed=0, params={"duration": 0.53, "guidance_scale": 0})
    (_, untuned), (_, tuned) = generated
    assert (untuned == codes).float().mean() < 0.05
    assert torch.equal(tuned, codes)


def test_recordings_are_encoded_once(tune, monkeypatch):
    encoded, encode = [], tuning.encode_recording
    monkeypatch.setattr(tuning, "encode_recording", lambda *given: encoded.append(1) or encode(*given))
    assert tune("lora", "first", steps=2).losses == tune("lora", "second", steps=2).losses
    assert len(encoded) == 3


def test_labels_that_the_params_ignore_are_pointed_out(tune, data):
    (data / "list.jsonl").write_text(json.dumps({"audio_path": "ref_loud.wav", "text": "Hi.", "instruct": "male"}))
    ignored = tune("lora", "ignored", data / "list.jsonl", steps=1, drop_cond_ratio=0)
    used = tune("lora", "used", data / "list.jsonl", steps=1, drop_cond_ratio=0, instruct_ratio=1)
    assert (ignored.warnings, used.warnings) == (
        ("The data's 'instruct' is not used, because instruct_ratio is 0.",),
        (),
    )
    assert used.losses != ignored.losses


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_run_that_diverges_makes_no_model(tune, client, method):
    with pytest.raises(MizuotoError, match=r"not finite.*learning_rate"):
        tune(method, steps=20, learning_rate=1e30)
    assert "omnivoice/mine" not in [model.id for model in client.models.list()]


def test_a_killed_process_resumes_to_the_weights_of_an_unbroken_run(tune, client, data):
    params = {"steps": 20, "save_steps": 4, "batch_tokens": 150}
    arguments, environment = command_line(client, data, "killed", params)
    checkpoint = client.home / "training/omnivoice/killed/checkpoint.safetensors"
    with subprocess.Popen([sys.executable, *arguments], env=environment) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert 4 <= len(load_file(checkpoint)["losses"]) < 20
    resumed, unbroken = tune("full", "killed", **params), tune("full", "unbroken", **params)
    assert resumed.losses == unbroken.losses
    assert contents(resumed.path) == contents(unbroken.path)


def test_two_processes_resume_and_learn_what_one_does_with_two_batches_a_step(tune, client, data):
    params = {"steps": 6, "save_steps": 2, "batch_tokens": 150, "micro_batch_tokens": 80, "drop_cond_ratio": 0.4}
    alone = tune("full", "alone", gradient_accumulation_steps=2, **params)

    def interrupt(progress):
        if progress.stage == "training" and progress.done == 3:
            raise KeyboardInterrupt

    begun = {**params, "learning_rate": 0.003, "preview_steps": 0, "gradient_accumulation_steps": 2}
    with pytest.raises(KeyboardInterrupt):
        client.train(data, base="omnivoice/tiny", method="full", id="pair", params=begun, on_progress=interrupt)
    for cached in (client.home / "cache/training").rglob("*.npz"):
        cached.unlink()

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments, environment = command_line(client, data, "pair", params)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
    done = subprocess.run(
        [sys.executable, *torchrun, *arguments, "--resume"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Training from step 2" in done.stderr
    pair = json.loads(done.stdout)
    assert pair["losses"] == pytest.approx(alone.losses, abs=1e-4)
    got, wanted = load_file(f"{pair['path']}/model.safetensors"), load_file(alone.path / "model.safetensors")
    torch.testing.assert_close(got, wanted, rtol=0, atol=1e-4)
