"""Reachable states, by images of BDDs.

An action's relation is a conjunction with a part for each variable that it may change. The parts are never
multiplied out: they are applied in small clusters, and a variable's old value is forgotten as soon as no
later cluster reads it. Each action starts from all that the actions before it have just added.
"""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from symdp.diagrams.sets import Bdd, Sets
from symdp.limits import OverBudget

if TYPE_CHECKING:
    from symdp.diagrams import Diagram
    from symdp.model.compiled import CompiledModel

_CLUSTER = 1000  # nodes up to which parts of a relation are multiplied together


def reachable(
    compiled: CompiledModel, variables: Collection[int], start: Diagram, budget: int | None = None
) -> Diagram:
    """The states over `variables` that allowed actions can reach from where `start` is not 0.

    The variables must include their parents and whatever the preconditions test. Raises `OverBudget` after
    `budget` units of work, each about a microsecond.
    """
    for i in start.support - set(variables):
        start = start.max_out(i)
    try:
        return _Search(compiled, variables, budget).run(start)
    except BaseException as error:
        # Frees CUDD's memory now. Left to the cycle collector, dd would drop the manager before its nodes.
        traceback.clear_frames(error.__traceback__)
        raise


@dataclass(frozen=True)
class _Move:
    """A relation: each cluster with the old values to forget after it, then new values renamed to old."""

    clusters: list[tuple[Bdd, set[int]]]
    renamed: dict[int, int]


class _Search:
    def __init__(self, compiled: CompiledModel, variables: Collection[int], budget: int | None) -> None:
        self.compiled, self.n = compiled, len(compiled.model.variables)
        chosen = set(variables)
        self.variables = [i for i in compiled.order if i in chosen]
        spent = 0

        def charge(work: int) -> None:
            nonlocal spent
            spent += work
            if budget is not None and spent > budget:
                raise OverBudget

        names = {j: f"x{j}" for i in self.variables for j in (i, self.n + i)}
        self.sets = Sets(compiled.store, names, charge=charge)
        self.parts: dict[tuple[int, Diagram], Bdd] = {}
        self.supports: dict[Bdd, set[int]] = {}

    def run(self, start: Diagram) -> Diagram:
        sets = self.sets
        everywhere = sets.domain(self.variables)
        reached = sets.both(sets.encode(start), everywhere)
        relations = dict.fromkeys(map(self.relation, range(len(self.compiled.model.actions))))
        moves = [self.move(changed, parts) for changed, parts in relations if changed]
        followed = [sets.nothing] * len(moves)
        while reached != everywhere and any(states != reached for states in followed):
            for k, move in enumerate(moves):
                if followed[k] != reached != everywhere:
                    fresh = sets.both(reached, ~followed[k])
                    followed[k] = reached
                    source = min(fresh, reached, key=lambda states: int(states.dag_size))
                    reached = sets.either(reached, self.image(source, move))
        return sets.decode(reached)

    def image(self, states: Bdd, move: _Move) -> Bdd:
        for cluster, forgotten in move.clusters:
            states = self.sets.project(states, cluster, forgotten)
        return self.sets.rename(states, move.renamed)

    def relation(self, action: int) -> tuple[tuple[int, ...], tuple[Bdd, ...]]:
        """The variables that get a new value, and the parts that tie it to the old state."""
        compiled, n = self.compiled, self.n
        changing = {i for i in self.variables if compiled.tables[action][i] is not None}
        changing |= {j - n for i in changing for j in compiled.parents(action, i) if j >= n}
        changed = tuple(i for i in self.variables if i in changing)
        parts = [self.part(i, compiled.table(action, i)) for i in changed]
        parts.append(self.sets.encode(compiled.allowed[action]))
        return changed, tuple(part for part in parts if part != self.sets.everything)

    def part(self, i: int, table: Diagram) -> Bdd:
        if (i, table) not in self.parts:
            possible = self.sets.encode(table > 0)
            self.parts[i, table] = self.sets.both(possible, self.sets.domain([self.n + i]))
        return self.parts[i, table]

    def support(self, part: Bdd) -> set[int]:
        if part not in self.supports:
            self.supports[part] = self.sets.support(part)
        return self.supports[part]

    def move(self, changed: tuple[int, ...], parts: tuple[Bdd, ...]) -> _Move:
        clusters, reads = [self.sets.everything], [set[int]()]
        for part in self.schedule(changed, parts):
            joined = self.sets.both(clusters[-1], part)
            if joined.dag_size <= _CLUSTER or not reads[-1]:
                clusters[-1] = joined
                reads[-1] |= self.support(part)
            else:
                clusters.append(part)
                reads.append(set(self.support(part)))
        last_read = dict.fromkeys(changed, 0) | {i: k for k, read in enumerate(reads) for i in read}
        forgotten = [{i for i in changed if last_read[i] == k} for k in range(len(clusters))]
        return _Move(list(zip(clusters, forgotten)), {self.n + i: i for i in changed})

    def schedule(self, changed: tuple[int, ...], parts: tuple[Bdd, ...]) -> list[Bdd]:
        """The parts, those first that bring old values nearest to being forgotten."""
        reads = [self.support(part).intersection(changed) for part in parts]
        readers = Counter(i for read in reads for i in read)
        waiting, order = list(range(len(parts))), []
        while waiting:
            best = max(waiting, key=lambda k: sum(readers[i] ** -2 for i in reads[k]))
            self.sets.charge(len(waiting))
            waiting.remove(best)
            readers.subtract(reads[best])
            order.append(parts[best])
        return order
