"""The tape: every ``E[V(s') | s, a]`` as one pass over flat arrays."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from symdp.diagrams import Diagram, Flat, Floats, Integers
from symdp.limits import checkpoint
from symdp.solver import _passes
from symdp.solver._trace import Tracer
from symdp.solver.outcomes import Outcomes


class Program(Protocol):
    """Turns a value for each row into the means that rows and actions refer to by place."""

    @property
    def cost(self) -> float:
        """The work of one play, in units of about a nanosecond."""

    @property
    def nowhere(self) -> int:
        """A place whose mean is always 0."""

    def play(self, values: Floats, scale: float) -> Floats:
        """The means of `scale * values`."""

    def pruned(self, places: Integers) -> tuple[Program, Integers]:
        """A program for these places alone, and their places in it."""


@dataclass(frozen=True)
class Tape:
    """Each row's state, and the place of its mean under each action. `find` numbers states, or is < 0."""

    rows: Integers
    places: Integers
    program: Program
    find: Callable[[Integers], Integers]


@dataclass(frozen=True)
class SparseProgram:
    """A list of slots, each a weighted sum of states and earlier slots."""

    outcomes: Outcomes
    kinds: Integers
    operands: Integers
    rows: int

    @property
    def cost(self) -> float:
        return 1.5 * len(self.operands) + self.rows

    @property
    def nowhere(self) -> int:
        return len(self.kinds)

    def play(self, values: Floats, scale: float) -> Floats:
        means = np.empty(len(self.kinds) + 1 + self.rows)
        means[len(self.kinds)] = 0
        np.multiply(values, scale, out=means[len(self.kinds) + 1 :])
        outcomes = self.outcomes
        _passes.play(
            self.kinds.data, self.operands.data, outcomes.bounds.data, outcomes.chances.data, means.data
        )
        return means

    def pruned(self, places: Integers) -> tuple[Program, Integers]:
        slots, bounds = len(self.kinds), self.outcomes.bounds
        needed = np.ones(slots + 1 + self.rows, np.uint8)
        needed[:slots] = 0
        needed[places] = 1
        _passes.mark_operands(self.kinds.data, self.operands.data, bounds.data, needed.data)
        moved = needed.cumsum(dtype=np.int32) - 1
        kept = needed[:slots][::-1].astype(bool)
        operands = moved[self.operands[kept.repeat(np.diff(bounds)[self.kinds])]]
        return SparseProgram(self.outcomes, self.kinds[kept], operands, self.rows), moved[places]


class Mark(NamedTuple):
    """How far a trace had come. If all its states were traced by then, that much is a tape by itself."""

    rows: int
    slots: int
    entries: int


def _mark(tracer: Tracer) -> Mark:
    return Mark(tracer.traced, tracer.slots, tracer.entries)


def _finish(outcomes: Outcomes, tracer: Tracer, mark: Mark) -> tuple[Integers, SparseProgram]:
    kinds, operands, references = tracer.tape()
    kinds, operands, references = kinds[: mark.slots - 1], operands[: mark.entries], references[: mark.rows]
    operands += mark.slots
    references += mark.slots
    return references, SparseProgram(outcomes, kinds, operands, mark.rows)


def row_type(outcomes: Outcomes) -> type[np.integer[Any]]:
    return np.uint8 if outcomes.sizes.max(initial=0) <= 256 else np.int32


def trace_blocks(outcomes: Outcomes, partition: Flat, rows: Integers, most_visits: int) -> Tape | None:
    """The tape of a small MDP whose states are a partition's leaves, each acting as the given row does."""
    tracer = Tracer(outcomes, partition)
    if not tracer.trace(rows.data, most_visits):
        return None
    return Tape(rows, *_finish(outcomes, tracer, _mark(tracer)), partition.leaves_at)


class Search:
    """Traces the states that can be reached from a set, as far at a time as it is allowed."""

    def __init__(self, outcomes: Outcomes, start: Diagram) -> None:
        self.outcomes = outcomes
        self.tracer = Tracer(outcomes)
        first = np.zeros((start.count(outcomes.variables.tolist()), len(outcomes.sizes)), np.int32)
        if first.size:
            first[:, outcomes.variables] = start.rows(outcomes.variables.tolist())
        self.add(first)

    def add(self, rows: Integers) -> None:
        self.tracer.numbers(rows.data, True)

    def mark(self) -> Mark:
        return _mark(self.tracer)

    def advance(self, affordable: Callable[[Tracer], bool]) -> bool:
        """Go on, in ever longer strides, while the test passes. True once all is traced."""
        tracer = self.tracer
        while tracer.traced < tracer.states:
            if not affordable(tracer):
                return False
            checkpoint()
            stride = min(2**18, 2**14 + tracer.visits // 4)
            tracer.search(
                tracer.traced + 1 + stride // len(self.outcomes.preconditions), tracer.visits + stride
            )
        return True

    def tape(self, until: Mark | None = None) -> Tape:
        """This ends the search. What it found after the mark is left out."""
        tracer, lock, mark = self.tracer, threading.Lock(), until or self.mark()
        checkpoint(tracer.states * len(self.outcomes.sizes))
        rows = np.zeros((tracer.states, len(self.outcomes.sizes)), row_type(self.outcomes))
        if rows.size:
            tracer.write_rows(rows)

        def find(states: Integers) -> Integers:
            with lock:
                found = tracer.numbers(np.ascontiguousarray(states, np.int32).data, False)
            found[found >= mark.rows] = -1
            return found

        return Tape(rows[: mark.rows], *_finish(self.outcomes, tracer, mark), find)
