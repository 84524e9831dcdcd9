"""The controls of a model, for apps that build their forms from the manifest."""

from dataclasses import dataclass
from typing import Any

from mizuoto.core.engines.models import Capability, EngineManifest, Setting, Variant


@dataclass(frozen=True, kw_only=True)
class FormField:
    name: str
    #: "params" and "options" go in a request's `params`, "attributes" in its `attributes`; "load_options" are settings.
    group: str
    type: str
    default: Any = None
    min: float | None = None
    max: float | None = None
    exclusive_min: bool = False
    choices: tuple[str, ...] = ()
    description: str = ""


def params_of(manifest: EngineManifest, variant: Variant) -> dict[str, Setting]:
    """The manifest's params, less those that need a capability that the variant lacks."""
    lacking = {str(name) for name in (Capability.SPEED, Capability.DURATION) if not variant.can(name)}
    return {name: setting for name, setting in manifest.params.items() if name not in lacking}


def form_for(manifest: EngineManifest, variant: Variant) -> tuple[FormField, ...]:
    groups = {
        "attributes": {name: Setting(choices=values) for name, values in variant.design_attributes.items()},
        "params": params_of(manifest, variant),
        "options": manifest.options,
        "load_options": manifest.load_options,
    }
    return tuple(
        FormField(
            name=name,
            group=group,
            type=setting.type or "str",
            default=setting.default,
            min=setting.min,
            max=setting.max,
            exclusive_min=setting.exclusive_min,
            choices=setting.choices,
            description=setting.description,
        )
        for group, settings in groups.items()
        for name, setting in settings.items()
    )
