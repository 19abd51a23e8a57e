"""Chooses how to solve: on a sparse tape, on a dense one, or on diagrams.

None of them wins everywhere, and their costs show only as they run. So they take turns under an allowance
that keeps growing, and each goes on only while its forecast for the whole job fits. All work is counted, in
units of about a nanosecond, and never timed: the choice is the same on every run and machine.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from symdp.diagrams import Diagram
from symdp.limits import OverBudget
from symdp.model.compiled import CompiledModel
from symdp.solver.bellman import Space
from symdp.solver.dense import dense_tape, plan_dense
from symdp.solver.iteration import USUAL_BACKUPS, Run
from symdp.solver.on_diagrams import DiagramSpace
from symdp.solver.on_tape import TapeSpace
from symdp.solver.outcomes import Outcomes
from symdp.solver.tape import Search

WAYS = ("sparse", "dense", "diagrams")

_FIRST_ALLOWANCE = 4e6
_GROWTH = 3
_PAIR, _ENTRY = 20.0, 40.0  # tracing a state and action, or an entry of the tape
_STEP = 40.0  # one step of a diagram operation
_IMAGE = 1000.0  # one unit of symbolic reachability
_IMAGES_FROM = 1e8  # under this allowance, finding the reachable states symbolically cannot pay
_MOST_TRACED = 4e8  # pairs or entries

Report = Callable[[float, int], None]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    space: Space[Any]
    run: Run[Any]
    work: float


class Race:
    """The ways to cover what can be reached from `start`, over a set of variables closed under parents."""

    def __init__(self, outcomes: Outcomes, start: Diagram, horizon: int | None) -> None:
        self.outcomes, self.variables = outcomes, outcomes.variables.tolist()
        self.start = project(start, self.variables)
        self._backups = USUAL_BACKUPS if horizon is None else horizon
        self._per_state = len(outcomes.preconditions) * (_PAIR + self._backups) + 4 * len(self.variables)
        self._per_entry = _ENTRY + 1.5 * self._backups
        self._reached = self.start if self.start.is_constant else None
        self._states = self.start.count(self.variables)  # at least
        self._search: Search | None = None
        self._diagrams: tuple[DiagramSpace, Run[Diagram]] | None = None
        self._spent = self._last_backup = 0.0
        self.work = 0.0

    def sparse(self, allowance: float) -> TapeSpace | None:
        most_states = min(allowance / self._per_state, _MOST_TRACED / len(self.outcomes.preconditions))
        if self._states > most_states:
            return None
        search = self._search = self._search or Search(self.outcomes, self.start)
        most_entries = min((allowance - self._states * self._per_state) / self._per_entry, _MOST_TRACED)
        finished = search.advance(most_states, most_entries)
        self._states = max(self._states, search.tracer.states)
        if not finished:
            return None
        self.work = self._states * self._per_state + search.tracer.entries * self._per_entry
        return TapeSpace("sparse", self.outcomes, search.tape())

    def dense(self, order: list[int]) -> TapeSpace:
        self._search = self._diagrams = None
        return TapeSpace("dense", self.outcomes, dense_tape(self.outcomes, order))

    def reached(self, allowance: float = math.inf) -> Diagram:
        """The reachable states, found symbolically."""
        if self._reached is None:
            from symdp.solver.images import reachable

            budget = None if allowance == math.inf else int(allowance / _IMAGE)
            self._reached = reachable(self.outcomes.compiled, self.variables, self.start, budget)
            self._states = self._reached.count(self.variables)
        return self._reached

    def diagrams(
        self, begin: Callable[[Space[Any]], Run[Any]], allowance: float, report: Report | None
    ) -> Finished | None:
        if self._reached is None and allowance < _IMAGES_FROM:
            return None
        store = self.start.store
        try:
            care = self.reached(allowance / 4)
            if self._diagrams is None:
                with store.budget(allowance / 4 / _STEP):
                    space = DiagramSpace(self.outcomes, care)
                    self._diagrams = space, begin(space)
            space, run = self._diagrams
            while not run.done:
                share = (allowance - self._spent) / max(self._backups - run.backups, min(self._backups, 5))
                if self._last_backup > share:
                    return None
                before = store.work
                try:
                    with store.budget(2 * share / _STEP):
                        run.step()
                finally:
                    self._last_backup = (store.work - before) * _STEP
                    self._spent += self._last_backup
                if report:
                    report(run.progress, run.backups)
        except OverBudget:
            return None
        return Finished(space, run, self._spent)

    def space(self, way: str) -> Space[Any]:
        """The space of a given way, where that way can hold the model."""
        if way == "dense" and (order := plan_dense(self.outcomes, self._backups)[1]):
            return self.dense(order)
        if way != "diagrams" and (space := self.sparse(math.inf)):
            return space
        return DiagramSpace(self.outcomes, self.reached())

    def finish(
        self, begin: Callable[[Space[Any]], Run[Any]], budget: float = math.inf, report: Report | None = None
    ) -> Finished:
        """Take a run to its end by the cheapest way. Raises `OverBudget` if none fits the budget."""
        dense_work, order = plan_dense(self.outcomes, self._backups)
        allowance = min(_FIRST_ALLOWANCE, budget)
        while True:
            # The dense tape's cost is known beforehand, so the others get only a part of it to try in.
            last = dense_work <= min(_GROWTH * allowance, budget)
            space = self.sparse(min(allowance, dense_work / _GROWTH))
            if space is None and (
                finished := self.diagrams(begin, min(allowance, dense_work / _GROWTH), report)
            ):
                break
            if space is None and last:
                space, self.work = self.dense(order), dense_work
            if space is not None:
                self._search = self._diagrams = None
                run = begin(space)
                run.run(report)
                finished = Finished(space, run, self.work)
                break
            if allowance >= budget:
                raise OverBudget
            allowance = min(_GROWTH * allowance, budget)
        log.info("solved the %s way, in %d backups", finished.space.way, finished.run.backups)
        return finished


def project(states: Diagram, variables: Collection[int]) -> Diagram:
    """A set of states, with all but the given variables forgotten."""
    for x in sorted(states.support.difference(variables), key=states.store.levels.__getitem__):
        states = states.max_out(x)
    return states


def reach(compiled: CompiledModel, start: Diagram) -> Diagram:
    """The states that can be reached from a set: by a search if they are few, else symbolically."""
    if start.is_constant:
        return start
    race = Race(Outcomes(compiled, range(compiled.n)), start, horizon=0)
    space = race.sparse(_IMAGES_FROM / 4)
    return space.region() if space else race.reached()
