import math

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from mizuoto.core.inference import AudioChunk, Cancelled, EngineError, RequestContext
from mizuoto.training.settings import LoopSettings


class Killed(BaseException):
    """Nothing in the loop catches it, as nothing could a kill."""


def kill_after(last):
    def on_step(step, loss):
        if step == last:
            raise Killed

    return {"on_step": on_step}


def saved_losses(tmp_path):
    return load_file(tmp_path / "run/checkpoint.safetensors")["losses"].tolist()


def test_it_learns_and_reports_each_step(train):
    reported = []
    run = train(steps=80, save_steps=100, hooks={"on_step": lambda *step: reported.append(step)})
    assert reported == list(enumerate(run.losses, 1))
    assert len(run.losses) == 80
    assert np.mean(run.losses[-5:]) < 0.1 * run.losses[0]


def test_it_takes_the_steps_of_a_plain_adamw_loop(train, regression):
    from mizuoto.training.batches import batches

    plain, stream = regression(), batches(regression.lengths, 16, 42)
    optimizer = torch.optim.AdamW(plain.parameters(), weight_decay=0.1)
    for rate in (0.025, 0.05, 0.05, 0.025):
        optimizer.param_groups[0]["lr"] = rate
        ((plain(plain.draw(*next(stream))) + plain(plain.draw(*next(stream)))) / 2).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
    run = train(steps=4, warmup_ratio=0.5, weight_decay=0.1, max_grad_norm=0.5, gradient_accumulation_steps=2)
    torch.testing.assert_close(run.weights(), plain.weights())


def test_the_warm_up_is_a_hundredth_of_the_steps():
    settings = LoopSettings(steps=1000, learning_rate=2.0)
    assert [settings.rate_at(done) for done in (0, 4, 9, 10, 505)] == pytest.approx([0.2, 1, 2, 2, 1])
    assert 0 < settings.rate_at(999) < 1e-4
    assert LoopSettings(steps=1, learning_rate=2.0).rate_at(0) == 2
    assert LoopSettings(steps=9, learning_rate=2.0, lr_scheduler_type="constant").rate_at(8) == 2


def test_micro_batches_bound_the_passes_and_leave_the_result(train):
    whole, parts = train(folder="whole", max_grad_norm=0), train(folder="parts", max_grad_norm=0, micro_batch_tokens=9)
    assert max(tokens for tokens, _ in whole.passes) > 9 == max(tokens for tokens, _ in parts.passes)
    assert parts.losses == pytest.approx(whole.losses, rel=1e-5)
    torch.testing.assert_close(parts.weights(), whole.weights())


def test_gradient_checkpointing_computes_twice_and_changes_nothing(train):
    kept, recomputed = train(folder="kept"), train(folder="recomputed", gradient_checkpointing=True)
    assert len(kept.runs) == 12 + 1
    assert len(recomputed.runs) == 2 * 12 + 1
    assert torch.equal(recomputed.weights(), kept.weights())


def test_by_default_only_an_example_over_the_micro_batch_is_recomputed(train):
    settings = LoopSettings(steps=1, learning_rate=1, micro_batch_tokens=100)
    assert [settings.recomputed_share(tokens) for tokens in (50, 100, 400)] == [0, 0, 0.75]
    run = train(micro_batch_tokens=8)
    assert len(run.runs) - len(run.passes) == sum(tokens == 9 for tokens, _ in run.passes[:-1]) > 0


@pytest.mark.parametrize(("name", "dtype"), [("auto", torch.float32), ("bf16", torch.bfloat16), ("fp16", torch.half)])
def test_a_killed_run_resumes_to_the_same_weights_in_each_precision(train, tmp_path, name, dtype):
    params = {"mixed_precision": name, "gradient_accumulation_steps": 2}
    unbroken = train(folder="unbroken", **params)
    assert {kind for _, kind in unbroken.passes} == {dtype}
    assert unbroken.weights().dtype == torch.float32
    assert unbroken.losses[-1] < 0.7 * unbroken.losses[0]
    with pytest.raises(Killed):
        train(hooks=kill_after(7), **params)
    assert saved_losses(tmp_path) == unbroken.losses[:4]
    steps = []
    resumed = train(hooks={"on_step": lambda step, loss: steps.append(step)}, **params)
    assert steps == list(range(5, 13))
    assert resumed.losses == unbroken.losses
    assert torch.equal(resumed.weights(), unbroken.weights())
    assert (tmp_path / "run/checkpoint.safetensors").read_bytes() == (
        tmp_path / "unbroken/checkpoint.safetensors"
    ).read_bytes()


def test_cancelling_keeps_every_finished_step(train, tmp_path):
    done = []
    hooks = {"on_step": lambda step, loss: done.append(step)}
    with pytest.raises(Cancelled):
        train(ctx=RequestContext(is_cancelled=lambda: len(done) == 7), hooks=hooks)
    assert len(saved_losses(tmp_path)) == 7
    assert torch.equal(train().weights(), train(folder="unbroken").weights())


def test_a_slow_run_is_saved_by_the_clock(train, tmp_path):
    with pytest.raises(Killed):
        train(hooks=kill_after(3), save_minutes=0)
    assert len(saved_losses(tmp_path)) == 2


@pytest.mark.parametrize(
    ("spoil", "what"),
    [(lambda loss: loss + math.inf, "loss"), (lambda loss: loss + (loss - loss.detach()).sqrt(), "gradient")],
)
def test_what_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(train, regression, tmp_path, spoil, what):
    objective = regression()
    # Step 8's weights are the first to give it, so they must not take the place of step 4's.
    objective.spoil = lambda loss: spoil(loss) if len(objective.passes) > 8 else loss
    with pytest.raises(EngineError, match=rf"step 9, because the {what} is not finite.*of step 4") as caught:
        train(objective)
    assert "--resume -p steps=4" in caught.value.detail["hint"]
    assert len(saved_losses(tmp_path)) == 4
    assert torch.equal(train().weights(), train(folder="unbroken").weights())


def test_a_last_step_that_ruins_the_weights_is_a_failure(train, tmp_path):
    with pytest.raises(EngineError, match="not finite"):
        train(steps=1, learning_rate=1e30)
    assert not (tmp_path / "run/checkpoint.safetensors").exists()


def test_each_save_has_a_preview_and_a_curve(train, regression, tmp_path):
    objective, previews = regression(), []

    def preview():
        assert not objective.training
        assert not torch.is_grad_enabled()
        return AudioChunk(objective.weights().numpy(), 8000)

    train(objective, steps=10, preview=preview, hooks={"on_preview": lambda *shown: previews.append(shown)})
    assert [step for step, _ in previews] == [4, 8, 10]
    assert np.array_equal(previews[-1][1].samples, objective.weights())
    assert torch.equal(objective.weights(), train(folder="plain", steps=10).weights())
    assert Image.open(tmp_path / "run/loss.png").format == "PNG"
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["checkpoint.safetensors", "loss.png"]


def test_a_failed_preview_is_only_a_warning(train):
    def preview():
        raise EngineError("It overflowed.")

    warnings = []
    assert len(train(steps=2, preview=preview, ctx=RequestContext(on_warning=warnings.append)).losses) == 2
    assert warnings == ["There is no preview of step 2: It overflowed."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        (lambda path: save_file({**load_file(path), "format": torch.tensor(2)}, path), "has format 2"),
        (lambda path: save_file({**load_file(path), "weight/net.0.bias": torch.ones(1)}, path), "net.0.bias"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(train, tmp_path, change, message):
    train(steps=4)
    change(tmp_path / "run/checkpoint.safetensors")
    with pytest.raises(EngineError, match=message):
        train()


def test_a_checkpoint_can_be_taken_as_it_is_but_not_wound_back(train):
    first = train(steps=4)
    assert torch.equal(train(steps=4).weights(), first.weights())
    with pytest.raises(EngineError, match="from step 4, which is past steps=3"):
        train(steps=3)


def test_a_full_disk_leaves_the_checkpoint_before(train, tmp_path, monkeypatch):
    train(steps=4)

    def half_write(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr("mizuoto.training.files.save_file", half_write)
    with pytest.raises(EngineError, match="No space left") as caught:
        train()
    assert caught.value.code == "storage_failed"
    assert len(saved_losses(tmp_path)) == 4
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["checkpoint.safetensors", "loss.png"]


def test_it_leaves_the_global_random_state_alone(train, regression):
    objective = regression()
    before = torch.get_rng_state()
    train(objective)
    assert torch.equal(torch.get_rng_state(), before)
