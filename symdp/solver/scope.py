"""States outside a solution's scope. They are solved apart, so the solution's own answers never change."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from symdp.diagrams import Diagram, Flags, Floats, Integers
from symdp.limits import OverBudget, limits
from symdp.model.compiled import CompiledModel
from symdp.solver.bellman import optimal_mask
from symdp.solver.outcomes import Outcomes
from symdp.solver.payoff import Payoff
from symdp.solver.stages import Stages, optimisation
from symdp.solver.ways import Race

if TYPE_CHECKING:
    from symdp.solver.solution import Solution

_LEAST_BUDGET = 1e8
_TIMES_THE_SOLVE = 4


@dataclass(frozen=True)
class Apart:
    """Answers for some rows, which hold where `solved` does. The budget is in units of counted work."""

    solved: Flags
    values: Floats
    q_matrix: Floats
    optimal_mask: Flags
    budget: int


def _afresh(solution: Solution) -> CompiledModel:
    """The model in a new store, where the count of work does not depend on earlier queries."""
    return CompiledModel(solution.model, solution.compiled.order)


def _solve(solution: Solution, compiled: CompiledModel, rows: Integers, budget: float) -> Stages:
    payoff, horizon = Payoff.of(compiled), solution.model.horizon
    race = Race(
        Outcomes(compiled, compiled.live), compiled.store.from_rows(range(compiled.n), rows, 1), horizon
    )
    with limits():
        return Stages(race.finish(optimisation(payoff, solution.tolerance), budget), horizon)


def solve_from(solution: Solution, rows: Integers) -> Stages:
    """Solve all that the rows can reach."""
    return _solve(solution, _afresh(solution), rows, math.inf)


def covering(solution: Solution, row: tuple[int, ...]) -> Solution:
    """A solution of all that the row and the solution's first states can reach."""
    from symdp.solver.solution import Solution

    stages = solution._stages
    start = solution._start | solution.compiled.store.from_rows(range(len(row)), [row], 1)
    if not stages.space.covers(np.array([row], np.int32))[0]:
        compiled = _afresh(solution)
        start, payoff = compiled.store.adopt(start), Payoff.of(compiled)
        with limits():
            race = Race(Outcomes(compiled, compiled.live), start, stages.horizon)
            stages = Stages(race.finish(optimisation(payoff, solution.tolerance)), stages.horizon)
    return Solution(stages, start, solution.tolerance, solution._strict_tolerance)


def solve_apart(solution: Solution, given: tuple[tuple[int, ...], ...]) -> Callable[[int | None], Apart]:
    """Solve as many rows as the budget allows. The result takes the steps left."""
    own = solution._stages
    rows = np.array(given, np.int32).reshape(len(given), solution.compiled.n)
    budget = max(_LEAST_BUDGET, _TIMES_THE_SOLVE * own.work)
    sources = [own]
    rest = rows[~own.space.covers(rows)]
    if len(rest):
        try:
            sources.append(_solve(solution, _afresh(solution), rest, budget))
        except OverBudget:
            pass

    def answers(steps_left: int | None) -> Apart:
        stage, solved = own.number(steps_left), np.zeros(len(rows), bool)
        values, q = np.zeros(len(rows)), np.zeros((len(rows), len(solution.model.actions)))
        for source in sources:
            new = source.space.covers(rows) & ~solved
            values[new], q[new] = source.values(rows[new], stage), source.q(rows[new], stage)
            solved |= new
        return Apart(
            solved, values, q, optimal_mask(q, solution.tie_threshold) & solved[:, None], int(budget)
        )

    return answers


def with_neighbours(solution: Solution) -> Solution | None:
    """A solution of all that the scope's neighbours can reach, unless that is past the budget."""
    from symdp.solver.solution import Solution

    if solution.scope.is_constant:
        return solution
    own, compiled = solution._stages, _afresh(solution)
    budget, store = max(_LEAST_BUDGET, _TIMES_THE_SOLVE * own.work), compiled.store
    inside, payoff = store.adopt(solution.scope), Payoff.of(compiled)
    start = reduce(Diagram.__or__, map(inside.max_out, inside.support & compiled.live), inside)
    try:
        with limits():
            race = Race(Outcomes(compiled, compiled.live), start, own.horizon)
            stages = Stages(race.finish(optimisation(payoff, solution.tolerance), budget), own.horizon)
    except OverBudget:
        return None
    return Solution(stages, start, solution.tolerance, solution._strict_tolerance)
