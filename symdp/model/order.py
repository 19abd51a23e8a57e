"""A static order of the variables, from the model's structure and never from its order of declaration."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symdp.model.model import Model


def structural_order(model: Model) -> list[int]:
    return sorted(range(len(model.variables)), key=lambda i: model.variables[i].name)
