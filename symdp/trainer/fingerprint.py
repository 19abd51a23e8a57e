"""What tells one model from another in the records."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import TYPE_CHECKING

from symdp.model.expressions import Expression, Normalised, Number, Sum, Switch, Vector, bottom_up

if TYPE_CHECKING:
    from symdp.model import Model


def fingerprint(model: Model, goal: str) -> str:
    """A digest of names, numbers and structure. The file's name, comments and layout play no part."""
    known: dict[Expression | None, str | None] = {None: None}
    for part in bottom_up(model.expressions()):
        match part:
            case Number(value):
                known[part] = _digest("number", float(model.number(value)))
            case Vector(entries):
                known[part] = _digest("vector", *(float(model.number(entry)) for entry in entries))
            case Switch(variable, primed, operands):
                known[part] = _digest("next" if primed else "now", int(variable), *map(known.get, operands))
            case Normalised(variable, operands):
                known[part] = _digest("#", int(variable), *map(known.get, operands))
            case _:
                known[part] = _digest("+" if isinstance(part, Sum) else "*", *map(known.get, part.operands))
    return _digest(
        [(variable.name, variable.values) for variable in model.variables],
        [(a.name, *map(known.get, (*a.tables, a.cost, a.precondition))) for a in model.actions],
        {name: known[term] for name, term in model.rewards.items()},
        {name: known[test] for name, test in model.conditions.items()},
        float(model.discount),
        model.horizon,
        goal,
    )


def _digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
