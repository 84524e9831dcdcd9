"""The languages, attributes and tags that the model knows. The manifest is their one source."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Vocabulary:
    languages: Mapping[str, str]
    attributes: Mapping[str, Sequence[str]]
    aliases: Mapping[str, str]
    tags: Sequence[str]


@cache
def vocabulary() -> Vocabulary:
    manifest = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text(encoding="utf-8"))
    variant = manifest["variants"]["v0"]
    return Vocabulary(
        manifest["language_names"], variant["design_attributes"], variant["attribute_aliases"], variant["inline_tags"]
    )
