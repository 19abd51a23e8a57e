"""A model written out state by state, as sparse matrices for flat solvers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symdp.diagrams import Diagram
from symdp.errors import InputError, StateError
from symdp.extras import require
from symdp.limits import checkpoint, limits
from symdp.model import Model, dynamics
from symdp.model.compiled import CompiledModel
from symdp.model.dynamics import Numbers, Rows
from symdp.solver.images import reachable

MOST_STATES = 10_000_000
MOST_ENTRIES = 200_000_000
_BATCH = 2**16  # partly drawn next states that are held at once


@dataclass(frozen=True, eq=False)
class Matrices:
    """V = max over a of rewards[:, a] + discount * transitions[a] @ V, from `final` if there is a horizon.

    States are sorted, the first variable changing slowest. Where an action is not allowed, it stays in the
    state and its reward is -inf.
    """

    model: Model = field(repr=False)
    states: Rows  # [states, variables]
    transitions: tuple[Any, ...]  # a `scipy.sparse.csr_matrix` [states, states] for each action
    rewards: Numbers  # [states, actions], R - C
    allowed: NDArray[np.bool_]  # [states, actions]
    final: Numbers  # [states], V_0
    initial: Numbers | None  # [states], the distribution of init

    def index(self, state: Mapping[str, str] | str) -> int:
        """The row and column of a state."""
        found = np.flatnonzero((self.states == self.model.encode(state)).all(axis=1))
        if not len(found):
            raise StateError("init cannot reach that state: ask for all_states=True")
        return int(found[0])


def to_matrices(model: Model, *, all_states: bool = False, max_memory: int | str | None = None) -> Matrices:
    """The states that `init` reaches, or all of them. Refuses more than `MOST_STATES` or `MOST_ENTRIES`."""
    sparse = require("scipy.sparse", extra="sparse")
    with limits(max_memory=max_memory):
        compiled = CompiledModel(model)
        variables, actions = range(len(model.variables)), range(len(model.actions))
        scope = compiled.store.one
        if compiled.init is not None and not all_states:
            scope = reachable(compiled, variables, compiled.init > 0)
        _refuse_over(MOST_STATES, count := scope.count(variables), "states")
        states = scope.rows(variables).astype(np.int64)
        states = states[np.lexsort(states.T[::-1])] if variables else states
        allowed = np.column_stack([where.evaluate(states) > 0 for where in compiled.allowed])
        least = sum(_fewest_successors(compiled, states[allowed[:, a]], a) for a in actions)
        _refuse_over(MOST_ENTRIES, least, "transitions")
        checkpoint(12 * least)

        numbers = compiled.store.from_rows(variables, states, np.arange(count))
        transitions, entries = [], 0
        for action in actions:
            stuck = np.flatnonzero(~allowed[:, action])
            parts = [(np.ones(len(stuck)), stuck, stuck)]
            for part in _successors(compiled, states, np.flatnonzero(allowed[:, action]), action, numbers):
                parts.append(part)
                _refuse_over(MOST_ENTRIES, entries := entries + len(part[0]), "transitions")
            chances, sources, targets = map(np.concatenate, zip(*parts))
            transitions.append(sparse.csr_matrix((chances, (sources, targets)), shape=(count, count)))
        gains = np.column_stack([dynamics.gains(compiled, states, action) for action in actions])
        final = sum((term.evaluate(states) for term in compiled.final_terms), np.zeros(count))
        initial = None if compiled.init is None else compiled.init.evaluate(states)
        rewards = np.where(allowed, gains, -np.inf)
        return Matrices(model, states, tuple(transitions), rewards, allowed, final, initial)


def _refuse_over(most: int, count: int, what: str) -> None:
    if count > most:
        raise InputError(f"the model has over {most:,} {what}, too many to write out: use symdp.solve")


def _fewest_successors(compiled: CompiledModel, states: Rows, action: int) -> int:
    """The action's number of transitions from the states, or with same-step arcs a lower bound."""
    n, counts = states.shape[1], np.ones(len(states))
    for i in compiled.sequence(action):
        checkpoint()
        outcomes = (compiled.table(action, i) > 0).sum_out(n + i)
        for parent in (j for j in outcomes.support if j >= n):
            outcomes = outcomes.min_out(parent)
        counts = np.minimum(counts * outcomes.evaluate(states), MOST_ENTRIES + 1)
    return int(counts.sum())


def _successors(
    compiled: CompiledModel, states: Rows, sources: NDArray[np.intp], action: int, numbers: Diagram
) -> Iterator[tuple[Numbers, NDArray[np.intp], NDArray[np.intp]]]:
    """Batches of probabilities, with the numbers of the states that they lead from and to."""
    n, sequence = states.shape[1], compiled.sequence(action)
    stack = [(0, np.ones(len(sources)), sources, np.tile(states[sources], 2))]
    while stack:
        checkpoint()
        drawn, chances, origins, both = stack.pop()
        if drawn == len(sequence):
            yield chances, origins, numbers.evaluate(both[:, n:]).astype(np.intp)
        elif len(both) > _BATCH:
            halves = zip(np.array_split(chances, 2), np.array_split(origins, 2), np.array_split(both, 2))
            stack += [(drawn, *half) for half in halves]
        else:
            i = sequence[drawn]
            table = dynamics.at_each_value(compiled.table(action, i), both, n + i)
            kept, values = table.nonzero()
            both = both[kept]
            both[:, n + i] = values
            stack.append((drawn + 1, chances[kept] * table[kept, values], origins[kept], both))
