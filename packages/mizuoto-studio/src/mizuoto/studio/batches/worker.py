"""What runs on a cluster's machines. It reads no file of the job's, and writes none."""

from collections.abc import Sequence
from importlib.metadata import version

from mizuoto.core import Mizuoto, MizuotoError, Plan
from mizuoto.studio.batches.speaking import Outcome, speak_rows


def release() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("mizuoto-core", "mizuoto-studio"))


class Worker:
    """Errors are returned, since Ray would wrap one that is raised."""

    def __init__(self) -> None:
        self._tts = Mizuoto()

    def prepare(self, plans: Sequence[Plan], download: bool, wanted_release: str) -> MizuotoError | None:
        """Load these plans' models. A plan says how, so this machine's own settings change nothing."""
        if release() != wanted_release:
            return MizuotoError(f"It has {release()}.", f"Install {wanted_release} on every machine.")
        try:
            for plan in plans:
                self._tts.load(plan, download=download)
        except MizuotoError as error:
            return error
        return None

    def speak(self, plans: Sequence[Plan], format: str) -> list[Outcome] | MizuotoError:
        try:
            return speak_rows(self._tts, plans, format)
        except MizuotoError as error:
            return error
