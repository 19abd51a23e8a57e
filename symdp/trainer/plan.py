"""The task model: the optimal actions along the likely trajectory, each with its time window."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from symdp.explanation import likely_trajectory
from symdp.trainer.net import Net

if TYPE_CHECKING:
    from symdp.trainer.task import Task

Row = tuple[int, ...]

LONGEST = 30


@dataclass(frozen=True)
class PlanStep:
    """A state that the plant is likely to be in, the advice there, and every action as good as it."""

    row: Row
    steps_left: int | None
    action: str
    optimal: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """At least one step, and the state in which the last is likely to end."""

    steps: tuple[PlanStep, ...]
    end: Row

    def window(self, action: str) -> tuple[int, ...]:
        """The steps, counted from 0, at which the action is optimal."""
        return tuple(k for k, step in enumerate(self.steps) if action in step.optimal)

    @cached_property
    def net(self) -> Net:
        return Net([step.optimal for step in self.steps])


def make_plan(task: Task, row: Row, steps_left: int | None) -> Plan:
    """Follow the advice and its likeliest outcome, until the goal, a state seen before, or the horizon."""
    solution, model = task.solution.covering(row), task.model
    # At the goal the task is to hold it, a step at a time.
    length, until = (1, None) if task.at_goal(row) else (LONGEST, task.goal_name)
    *way, end = likely_trajectory(
        solution, model.decode(row), length, until=until, steps_left=steps_left
    ).steps
    steps = []
    for taken, step in enumerate(way):
        left = None if steps_left is None else steps_left - taken
        action, optimal = solution.action(step.state, left), solution.optimal_actions(step.state, left)
        steps.append(PlanStep(model.encode(step.state), left, action, optimal))
    return Plan(tuple(steps), model.encode(end.state))
