"""The sentences of each language, as data: one TOML file for each, with the same keys and placeholders."""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from symdp.errors import InputError
from symdp.model.states import suggestion

LANGUAGES = ("en", "es")
DEFAULT_LANGUAGE = LANGUAGES[0]


@cache
def phrases(lang: str) -> dict[str, Any]:
    """A language's phrases by ``section.key``. One that depends on a count has `one` and `other`."""
    if lang not in LANGUAGES:
        raise InputError(f"symdp has no language {lang}: {suggestion(str(lang), LANGUAGES, 'languages')}")
    sections = tomllib.loads(Path(__file__).with_name(f"{lang}.toml").read_text(encoding="utf-8"))
    return {f"{name}.{key}": phrase for name, section in sections.items() for key, phrase in section.items()}
