"""The checks that every engine must pass. They need neither pytest nor torch, and fail with `CheckFailed`."""

from mizuoto.core.testing.distribution import check_gated_distribution
from mizuoto.core.testing.manifest import check_detection, check_manifest, check_options_mirror
from mizuoto.core.testing.package import check_native_package
from mizuoto.core.testing.results import CheckFailed, CheckResult
from mizuoto.core.testing.suite import check_behaviour, run_checks

__all__ = [
    "CheckFailed",
    "CheckResult",
    "check_behaviour",
    "check_detection",
    "check_gated_distribution",
    "check_manifest",
    "check_native_package",
    "check_options_mirror",
    "run_checks",
]
