"""The trainer's entry point. It imports torch only when it trains."""

from collections.abc import Sequence

from mizuoto.core.inference.training import Trainer, TrainingTask
from mizuoto.runtime.engine import RequestContext, Runtime

__all__ = ["OmniVoiceTrainer"]


class OmniVoiceTrainer(Trainer):
    def train(self, task: TrainingTask, runtime: Runtime, ctx: RequestContext) -> Sequence[float]:
        from mizuoto.engines.omnivoice.train.tuning import tune

        return tune(task, runtime, ctx)
