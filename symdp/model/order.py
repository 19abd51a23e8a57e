"""A static order of the variables, from the model's structure and never from its order of declaration.

A diagram stays narrow where little must be remembered from one level to the next. So the order keeps
variables that meet in a table close together: it places them one by one, leaving as few as it can that
still have a neighbour to come.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from symdp.model.expressions import Expression, Number, Switch, Vector, bottom_up

if TYPE_CHECKING:
    from symdp.model.model import Model

_EFFORT = 4000  # candidates weighed, after which no further first variable is tried


def _members(mask: int) -> list[int]:
    members = []
    while mask:
        members.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return members


def _neighbours(model: Model, rank: list[int]) -> list[set[int]]:
    """Each variable's parents and children, all numbered by rank."""
    tables = {(x, table) for action in model.actions for x, table in enumerate(action.tables) if table}
    tested: dict[Expression, int] = {}
    for part in bottom_up(table for _, table in tables):
        mask = 1 << rank[part.variable] if isinstance(part, Switch) else 0
        if not isinstance(part, Number | Vector):
            for operand in part.operands:
                mask |= tested[operand]
        tested[part] = mask
    parents = [0] * len(rank)
    for x, table in tables:
        parents[rank[x]] |= tested[table] & ~(1 << rank[x])
    neighbours = [set(_members(mask)) for mask in parents]
    for x, mask in enumerate(parents):
        for parent in _members(mask):
            neighbours[parent].add(x)
    return neighbours


def _grow(neighbours: list[set[int]], first: int) -> tuple[int, list[int]]:
    """An order from a first variable, and the sum over its levels of 2 to the number of open variables."""
    missing = [set(around) for around in neighbours]
    closes = [0] * len(neighbours)  # how many placed variables wait for this one alone
    unplaced, order, width, cost, x = set(range(len(neighbours))), [], 0, 0, first
    while True:
        order.append(x)
        unplaced.remove(x)
        width += bool(missing[x]) - closes[x]
        cost += 1 << width
        for other in neighbours[x]:
            missing[other].remove(x)
        for other in (x, *neighbours[x] - unplaced):
            if len(missing[other]) == 1:
                closes[next(iter(missing[other]))] += 1
        if not unplaced:
            return cost, order
        x = min(
            unplaced, key=lambda y: (bool(missing[y]) - closes[y], len(missing[y]) - len(neighbours[y]), y)
        )


def structural_order(model: Model) -> list[int]:
    by_name = sorted(range(len(model.variables)), key=lambda x: model.variables[x].name)
    if not by_name:
        return []
    rank = sorted(range(len(by_name)), key=by_name.__getitem__)
    neighbours = _neighbours(model, rank)
    tries = max(1, _EFFORT // len(rank) ** 2)
    firsts = sorted(range(len(rank)), key=lambda x: len(neighbours[x]))[:: -(-len(rank) // tries)]
    return [by_name[x] for x in min(_grow(neighbours, first) for first in firsts)[1]]
