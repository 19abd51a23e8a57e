"""The nodes of the value tree and the policy tree, each worked out only when it is visited.

A cell is a cofactor of the function, infinite outside the scope. It picks its own test, so a tree owes
nothing to the order of the diagram's levels, and equal cofactors share a cell wherever they occur.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache, cached_property, reduce
from typing import Self

import numpy as np

from symdp.diagrams import Diagram, Flags, Floats
from symdp.diagrams.boxes import Census
from symdp.explanation.results import Fork
from symdp.explanation.setting import Row, Setting, kept
from symdp.limits import checkpoint

_TIED_VARIANCE = 1e-6  # of a cell's variance
_TIED_SHARE = 1e-12  # of a cell's states
_CELLS = 2048  # kept for each tree


class Cell(ABC):
    def __init__(self, setting: Setting, function: Diagram) -> None:
        self.setting, self.function = setting, function
        self.census = Census(function)
        self.cofactor = cache(lambda x, v: function.cofactor({x: v}))

    @property
    @abstractmethod
    def settled(self) -> bool:
        """Whether nothing is left to tell apart."""

    @abstractmethod
    def depends_on(self, x: int) -> bool: ...

    @abstractmethod
    def _gains(self) -> tuple[Floats, float]:
        """The gain of a split on each variable, and the gap within which two gains tie."""

    @abstractmethod
    def _alike(self, x: int, v: int, w: int) -> bool:
        """Whether two values of a variable can share a branch."""

    @abstractmethod
    def _cell(self, function: Diagram) -> Self: ...

    def child(self, x: int, v: int) -> Self:
        return self._cell(self.cofactor(x, v))

    def values_of(self, x: int) -> list[int]:
        """The values that a variable takes in the cell's states."""
        return list(self.census.shares_of(x).nonzero()[0].tolist())

    @cached_property
    def candidates(self) -> frozenset[int]:
        return self.function.support & self.setting.compiled.live

    @cached_property
    def test(self) -> int | None:
        """The variable with the greatest gain among those that matter here. Of equals, the first name."""
        if self.settled:
            return None
        found, gap = self._gains()
        gains, depends_on = found.tolist(), cache(self.depends_on)
        named = [x for x in self.setting.by_name if x in self.candidates]
        best = next(filter(depends_on, sorted(named, key=gains.__getitem__, reverse=True)), None)
        return (
            None
            if best is None
            else next(x for x in named if gains[x] >= gains[best] - gap and depends_on(x))
        )

    @cached_property
    def branches(self) -> list[list[int]]:
        """The values of the test, grouped. The first of each group stands for the others."""
        x, groups = self.test, list[list[int]]()
        if x is None:
            return groups
        for v in self.values_of(x):
            checkpoint()
            if group := next((group for group in groups if self._alike(x, group[0], v)), None):
                group.append(v)
            else:
                groups.append([v])
        return groups

    @cached_property
    def count(self) -> int:
        """The number of assignments to all variables, those fixed on the way here included."""
        return (self.function < np.inf).count(range(self.setting.compiled.n))


class ValueCell(Cell):
    def __init__(self, setting: Setting, function: Diagram) -> None:
        super().__init__(setting, function)
        self._means = cache(self.census.means_of)
        # Parts whose means are further apart than this differ, so few of them need comparing in full.
        self._slack: float = setting.solution.tie_threshold(max(-self.census.low, self.census.high))

    def _cell(self, function: Diagram) -> ValueCell:
        return _value_cell(self.setting, function)

    @property
    def settled(self) -> bool:
        return self.census.high - self.census.low <= self._slack

    def _gains(self) -> tuple[Floats, float]:
        return self.census.explained(), _TIED_VARIANCE

    def _differ(self, x: int, values: Iterable[int]) -> bool:
        """Whether moving among the values can change V by more than a tie, or lead out of the scope."""
        parts = {self.cofactor(x, v) for v in values}
        if len(parts) < 2:
            return False
        slack = self.setting.solution.tie_threshold
        ceiling = reduce(Diagram.minimum, parts).map(lambda low: low + slack(low))
        return (reduce(Diagram.maximum, parts) > ceiling).any()

    def depends_on(self, x: int) -> bool:
        if self.settled or x not in self.candidates:
            return False
        means = self._means(x)
        return max(means.values()) - min(means.values()) > self._slack or self._differ(x, means)

    def _alike(self, x: int, v: int, w: int) -> bool:
        means = self._means(x)
        if abs(means[v] - means[w]) > self._slack:
            return False
        return not self._differ(x, (v, w)) or (self.child(x, v).settled and self.child(x, w).settled)


class PolicyCell(Cell):
    """The function numbers the sets of optimal actions."""

    def __init__(self, setting: Setting, function: Diagram) -> None:
        super().__init__(setting, function)
        self._inside = np.isfinite(function.flat.leaves)
        self._optimal = _optimal_sets(setting)[1][function.flat.leaves[self._inside].astype(np.intp)]
        self.throughout: list[int] = self._optimal.all(axis=0).nonzero()[0].tolist()

    def _cell(self, function: Diagram) -> PolicyCell:
        return _policy_cell(self.setting, function)

    @property
    def settled(self) -> bool:
        return bool(self.throughout)

    def _action_censuses(self) -> Iterable[tuple[int, Census]]:
        for a in self._optimal.any(axis=0).nonzero()[0].tolist():
            leaves = np.full(len(self._inside), np.inf)
            leaves[self._inside] = self._optimal[:, a]
            yield a, Census(self.function, leaves)

    def commonest(self) -> tuple[list[int], float]:
        """The actions that are optimal in the most states, and the share of the states that is."""
        if self.settled:
            return self.throughout, 1.0
        shares = {a: census.mean for a, census in self._action_censuses()}
        most = max(shares.values())
        return [a for a, share in shares.items() if share >= most - _TIED_SHARE], most

    def _gains(self) -> tuple[Floats, float]:
        served = (census.excess + census.mean * census.shares for _, census in self._action_censuses())
        return np.add.reduceat(reduce(np.maximum, served), self.setting.store.offsets[:-1]), _TIED_SHARE

    def depends_on(self, x: int) -> bool:
        return len({self.cofactor(x, v) for v in self.values_of(x)}) > 1

    def _alike(self, x: int, v: int, w: int) -> bool:
        one, other = self.child(x, v), self.child(x, w)
        return one.function is other.function or (one.settled and one.throughout == other.throughout)


_value_cell, _policy_cell = kept(_CELLS)(ValueCell), kept(_CELLS)(PolicyCell)


@kept(1)
def value_root(setting: Setting) -> ValueCell:
    return ValueCell(setting, setting.within_scope(setting.solution.value_diagram(setting.steps_left)))


def policy_root(setting: Setting) -> PolicyCell:
    return _policy_cell(setting, _optimal_sets(setting)[0])


@kept(1)
def _optimal_sets(setting: Setting) -> tuple[Diagram, Flags]:
    """The number of each state's set of optimal actions, and the members of each set."""
    numbered, members = setting.store.zero, np.zeros((1, 0), bool)
    for a in range(len(setting.actions)):
        marked = 2 * numbered + setting.optimal(a)
        marks = marked.leaves().astype(np.intp)
        numbered, members = (
            marked.map(marks.searchsorted),
            np.column_stack([members[marks // 2], marks % 2 == 1]),
        )
    return setting.within_scope(numbered), members


def value_path(setting: Setting, row: Row) -> dict[int, Fork]:
    """The tests that the value tree makes on the way to a state in scope, from the root down."""
    cell, path = value_root(setting), {}
    while (x := cell.test) is not None:
        values = next(group for group in cell.branches if row[x] in group)
        before, cell = cell.census.mean, cell.child(x, values[0])
        path[x] = Fork(setting.names[x], setting.value_names(x, values), before, cell.census.mean)
    return path
