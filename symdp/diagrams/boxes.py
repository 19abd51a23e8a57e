"""Questions about single values of variables, whose answers do not depend on the order of the levels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from symdp.diagrams import _boxes
from symdp.diagrams.diagram import Diagram
from symdp.diagrams.flat import Floats, Integers
from symdp.limits import checkpoint

_TIED_GAIN = 1e-9


class Census:
    """Statistics of a diagram over the assignments at which it is finite, all weighing equally.

    There must be some. `leaves` stands in for the diagram's own, in the order of `flat.leaves`. An array "by
    value" has value v of variable i at `store.offsets[i] + v`. Only a value that is never taken has share 0.
    """

    def __init__(self, diagram: Diagram, leaves: Floats | None = None) -> None:
        flat, store = diagram.flat, diagram.store
        checkpoint(32 * len(flat.code))
        leaves = flat.leaves if leaves is None else leaves
        inside = np.isfinite(leaves)
        self.low, self.high = float(leaves[inside].min()), float(leaves[inside].max())
        self._offsets, self._span = store.offsets, self.high - self.low or 1.0
        self.shares: Floats  # by value
        if len(flat.code):
            # Scaled to 0..1, values keep their small differences and their squares cannot overflow.
            scaled = np.where(inside, (leaves - self.low) / self._span, -1.0)
            code, offsets = flat.code.data, store.offsets.data
            weight, mean = _boxes.weigh(code, scaled.data, offsets)
            self.shares, self._deviations, self._variance = _boxes.pour(
                code, flat.nodes.data, scaled.data, offsets, store.levels.data, weight.data, mean.data
            )
            self.mean = self.low + self._span * float(mean[flat.roots[0]])
        else:
            self.shares = (1 / flat.sizes).repeat(flat.sizes)
            self._deviations, self._variance, self.mean = np.zeros_like(self.shares), 0.0, self.low

    @property
    def excess(self) -> Floats:
        """By value, its share times the amount by which its mean is above the mean of all."""
        return self._span * self._deviations

    def explained(self) -> Floats:
        """For each variable, the part of the variance that a split on it removes, from 0 to 1."""
        shifts = self._deviations / np.where(self.shares > 0, self.shares, 1)
        return np.add.reduceat(shifts * self._deviations, self._offsets[:-1]) / (self._variance or 1.0)

    def shares_of(self, variable: int) -> Floats:
        return self.shares[self._offsets[variable] : self._offsets[variable + 1]]

    def means_of(self, variable: int) -> dict[int, float]:
        """The mean at each value that the variable takes."""
        deviations = self._deviations[self._offsets[variable] : self._offsets[variable + 1]].tolist()
        pairs = enumerate(zip(deviations, self.shares_of(variable).tolist()))
        return {v: self.mean + self._span * (deviation / share) for v, (deviation, share) in pairs if share}


def widest_box(
    avoided: Diagram, start: Mapping[int, int], order: Sequence[int]
) -> dict[int, tuple[int, ...]]:
    """Value sets around a partial assignment, within which a diagram is 0 as it is at that assignment.

    Variables are freed altogether in the given order, and then the others gain values in the same order. No
    variable that is returned could be freed, or gain a value.
    """
    flat, offsets = avoided.flat, avoided.store.offsets
    bounds = offsets.tolist()
    spans = {x: (bounds[x], bounds[x + 1]) for x in order if x in start}
    flags = bytearray(b"\1") * bounds[-1]
    for x, (first, end) in spans.items():
        flags[first:end] = bytes(end - first)
        flags[first + start[x]] = 1
    singles = [(k, k + 1) for first, end in spans.values() if end - first > 2 for k in range(first, end)]
    trials = np.array([*spans.values(), *singles], np.int64)
    if spans:
        _boxes.widen(flat.code.data, flat.roots[0], flat.leaves.data, offsets.data, flags, trials.data)
    return {
        x: tuple(k - first for k in range(first, end) if flags[k])
        for x, (first, end) in spans.items()
        if 0 in flags[first:end]
    }


def fewest_changes(target: Diagram, row: Sequence[int], order: Sequence[int]) -> dict[int, int] | None:
    """The fewest changes to a row that make a diagram other than 0, if any do.

    Among equally few, variables early in the order are preferred, and then values near the row's own.
    """
    if not target.any():
        return None
    flat, offsets = target.flat, target.store.offsets
    moved, changes = np.array(row, np.int64), {}
    while not target.at(moved.tolist()):
        checkpoint()
        useful = _boxes.shortcuts(flat.code.data, flat.nodes.data, flat.leaves.data, offsets.data, moved.data)
        helps = np.maximum.reduceat(useful, offsets[:-1]).tolist()
        x = next(x for x in order if helps[x])
        values = useful[offsets[x] : offsets[x + 1]].nonzero()[0]
        moved[x] = changes[x] = int(values[np.abs(values - row[x]).argmin()])
    return changes


def typical_corner(wanted: Diagram, avoided: Diagram, order: Sequence[int]) -> dict[int, int]:
    """A partial assignment that meets one set, and misses another that lies apart from it.

    Each value in turn is the one with the greatest information gain (Quinlan's, from FOIL). Of equal gains,
    the variable that is first in the order wins, and then the first value.
    """
    offsets, corner = wanted.store.offsets, dict[int, int]()
    labelled = wanted.where(1, avoided.where(0, np.inf))
    while labelled.min() == 0:
        leaves, tested = labelled.flat.leaves, labelled.support
        hits, either = Census(labelled, np.where(leaves == 1, 1, np.inf)).shares, Census(labelled).shares
        gains, possible = np.full(len(hits), -np.inf), hits > 0
        gains[possible] = hits[possible] * np.log(hits[possible] / either[possible])
        best = np.maximum.reduceat(gains, offsets[:-1]).tolist()
        bar = max(best[x] for x in tested) - _TIED_GAIN
        x = next(x for x in order if x in tested and best[x] >= bar)
        corner[x] = int((gains[offsets[x] : offsets[x + 1]] >= bar).argmax())
        labelled = labelled.cofactor({x: corner[x]})
    return corner


def drawn_rows(states: Diagram, order: Sequence[int], count: int, rng: np.random.Generator) -> Integers:
    """Rows drawn uniformly from a set over variables 0, 1, ..., which are drawn in the given order."""
    rows = np.zeros((count, len(order)), np.int32)
    groups = {states.where(0, np.inf): np.arange(count)}
    for x in order:
        luck, following = rng.random(count), defaultdict(list)
        for rest, members in groups.items():
            if x not in rest.support:
                rows[members, x] = luck[members] * states.store.sizes[x]
                following[rest].append(members)
                continue
            bounds = Census(rest).shares_of(x).cumsum()
            rows[members, x] = drawn = (bounds[:-1] / bounds[-1]).searchsorted(luck[members], "right")
            for v in set(drawn.tolist()):
                following[rest.cofactor({x: v})].append(members[drawn == v])
        groups = {rest: np.concatenate(parts) for rest, parts in following.items()}
    return rows
