"""The error codes that engines raise and that `MizuotoError.code` reports."""

INVALID_INPUT = "invalid_input"
CAPABILITY_NOT_SUPPORTED = "capability_not_supported"
REFERENCE_INVALID = "reference_invalid"
LICENCE_NOT_ACCEPTED = "licence_not_accepted"
ENGINE_NOT_INSTALLED = "engine_not_installed"
DEPENDENCY_MISSING = "dependency_missing"
DEVICE_UNAVAILABLE = "device_unavailable"
MODEL_MISSING = "model_missing"
MODEL_CORRUPT = "model_corrupt"
MANIFEST_INVALID = "manifest_invalid"
DOWNLOAD_FAILED = "download_failed"
OUT_OF_MEMORY = "out_of_memory"
ENGINE_FAILED = "engine_failed"
STORAGE_FAILED = "storage_failed"
CANCELLED = "cancelled"

__all__ = [
    "CANCELLED",
    "CAPABILITY_NOT_SUPPORTED",
    "DEPENDENCY_MISSING",
    "DEVICE_UNAVAILABLE",
    "DOWNLOAD_FAILED",
    "ENGINE_FAILED",
    "ENGINE_NOT_INSTALLED",
    "INVALID_INPUT",
    "LICENCE_NOT_ACCEPTED",
    "MANIFEST_INVALID",
    "MODEL_CORRUPT",
    "MODEL_MISSING",
    "OUT_OF_MEMORY",
    "REFERENCE_INVALID",
    "STORAGE_FAILED",
]
