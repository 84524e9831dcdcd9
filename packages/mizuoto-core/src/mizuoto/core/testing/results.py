"""How a check ends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal


class CheckFailed(AssertionError):
    """An engine breaks the contract. The message has a line for each fault."""


class Skipped(Exception):
    """The check does not apply to this model."""


@dataclass(frozen=True)
class CheckResult:
    #: The engine's id, or a model's.
    subject: str
    check: str
    state: Literal["passed", "failed", "skipped"]
    message: str = ""


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise CheckFailed(fault)


def fail_on(faults: Iterable[str]) -> None:
    if found := list(dict.fromkeys(faults)):
        raise CheckFailed("\n".join(found))


def outcome(subject: str, check: str, run: Callable[[], object]) -> CheckResult:
    try:
        run()
    except Skipped as reason:
        return CheckResult(subject, check, "skipped", str(reason))
    except CheckFailed as fault:
        return CheckResult(subject, check, "failed", str(fault))
    except (Exception, SystemExit) as error:
        return CheckResult(subject, check, "failed", f"It raised {type(error).__name__}: {error}{_place(error)}")
    return CheckResult(subject, check, "passed")


def _place(error: BaseException) -> str:
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return f" ({frame.filename}:{frame.lineno})"
