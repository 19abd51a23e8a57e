"""Values and Q in the user's own names: what a solution and the evaluation of a policy have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symdp.diagrams import Diagram, Floats, Integers, checked_rows
from symdp.errors import InputError, StateError
from symdp.model.compiled import CompiledModel
from symdp.solver.stages import Stages

State = Mapping[str, Any] | str


class Valued:
    def __init__(self, stages: Stages, compiled: CompiledModel | None = None) -> None:
        self._stages = stages
        self.compiled = compiled or stages.payoff.compiled
        self.model = self.compiled.model
        self.error_bound = stages.run.bound

    def value(self, state: State | None = None, steps_left: int | None = None) -> float:
        """The value of a state or, with none, the expected value at `init`."""
        if state is not None or self.model.initial_state is not None:
            return float(self.values(np.array([self._row(state)], np.int32), steps_left)[0])
        if self.compiled.init is None:
            raise StateError("the model has no init, so give a state")
        return (self.compiled.init * self.value_diagram(steps_left)).total(range(self.compiled.n))

    def q_values(self, state: State | None = None, steps_left: int | None = None) -> dict[str, float]:
        """For each allowed action, the value of taking it first."""
        q = self.q_matrix(np.array([self._row(state)], np.int32), steps_left)[0].tolist()
        return {action.name: value for action, value in zip(self.model.actions, q) if value != -np.inf}

    def values(self, rows: ArrayLike, steps_left: int | None = None) -> Floats:
        """The value of each row."""
        return self._ask(Stages.values, rows, self._stages.number(steps_left, least=0))

    def q_matrix(self, rows: ArrayLike, steps_left: int | None = None) -> Floats:
        """Q of each row and action, or -inf where the action is not allowed."""
        return self._ask(Stages.q, rows, self._stages.number(steps_left))

    def value_diagram(self, steps_left: int | None = None) -> Diagram:
        """The value as a diagram, which is meaningful inside the scope."""
        return self.compiled.store.adopt(self._stages.value_diagram(self._stages.number(steps_left, least=0)))

    def _row(self, state: State | None) -> tuple[int, ...]:
        row = self.model.initial_state if state is None else self.model.encode(state)
        if row is None:
            lack = "has no init" if self.model.init is None else "starts in one of several states"
            raise StateError(f"the model {lack}, so give a state")
        return row

    @cached_property
    def _sizes(self) -> Integers:
        return np.array(self.compiled.store.sizes[: self.compiled.n], np.int32)

    def _batch(self, rows: ArrayLike) -> Integers:
        try:
            array = np.asarray(rows)
            batch = checked_rows(
                array.reshape(0, len(self._sizes)) if array.shape == (0,) else array, self._sizes
            )
        except InputError as error:
            raise StateError(*error.problems) from None
        except ValueError:
            raise StateError("every row needs one value for each variable") from None
        if batch.shape[1] != len(self._sizes):
            raise StateError(
                f"a row needs {len(self._sizes)} values, one for each variable, not {batch.shape[1]}"
            )
        return batch

    def _ask(
        self, question: Callable[[Stages, Integers, int], Floats], rows: ArrayLike, stage: int
    ) -> Floats:
        batch = self._batch(rows)
        covered = self._stages.space.covers(batch)
        if covered.all():
            return question(self._stages, batch, stage)
        inside, outside = question(self._stages, batch[covered], stage), batch[~covered]
        answers = np.empty((len(batch), *inside.shape[1:]))
        answers[covered], answers[~covered] = inside, question(self._beyond(outside), outside, stage)
        return answers

    def _beyond(self, rows: Integers) -> Stages:
        """Stages for rows that the space does not cover."""
        raise StateError("that state is outside the scope: evaluate on solution.covering(row)")
