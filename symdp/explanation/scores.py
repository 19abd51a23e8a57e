"""The scores of `relevance`, for all states in scope at once: a diagram for each variable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from symdp.diagrams import Diagram
from symdp.errors import InputError
from symdp.explanation.relevance import rule_named
from symdp.explanation.results import RULES
from symdp.explanation.setting import Setting, kept, setting_of
from symdp.limits import checkpoint, limits
from symdp.solver import Solution


class Scores:
    """Diagrams in the solution's own store, which are 0 outside its scope."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self._store, self._scope = setting, setting.store, setting.solution.scope
        wider = setting.solution.with_neighbours()
        self.left_out = wider is None
        self._solved = wider or setting.solution
        # Without the neighbours, only the scope is known. With them, all that is ever looked at is.
        self._known = self._scope if wider is None else self._store.one
        value = setting.solution.value_diagram(setting.steps_left)
        self.slack: Diagram = setting.solution.tie_threshold(value.restrict(self._scope))

    def of(self, rule: str, x: int) -> Diagram:
        if x not in self.setting.compiled.live:
            return self._store.zero
        if rule == "utility":
            return self._significant(self._range(self._value, x, self._scope))
        if rule == "policy":
            return self._by_advice(self._failures, self._count, x)
        return self._significant(self._by_advice(self._margins, self._range, x))

    def _significant(self, spread: Diagram) -> Diagram:
        return (spread > self.slack) * spread

    def _moved(self, function: Diagram, x: int, states: Diagram) -> Iterator[Diagram]:
        """``function(s[x:=v])`` for each v. Right only at the given states, so the rest is never visited."""
        near = states.max_out(x)
        for v in range(self._store.sizes[x]):
            checkpoint()
            yield function.restrict(near & self._store.indicator(x, [v]))

    def _range(self, function: Diagram, x: int, states: Diagram) -> Diagram:
        """The range over a variable's values. Where the function is infinite it has nothing to say."""
        if x not in self.setting.compiled.support(function):
            return self._store.zero
        parts = list(dict.fromkeys(self._moved(function, x, states)))
        lowest = reduce(Diagram.minimum, parts)
        if function.max() == np.inf:
            parts = [part.equals(np.inf).where(-np.inf, part) for part in parts]
        return (states * (reduce(Diagram.maximum, parts) - lowest)).maximum(0)

    def _count(self, function: Diagram, x: int, states: Diagram) -> Diagram:
        if x not in self.setting.compiled.support(function):
            return self._store.zero
        return states * reduce(Diagram.__add__, self._moved(function, x, states))

    def _by_advice(
        self, functions: dict[int, Diagram], measure: Callable[[Diagram, int, Diagram], Diagram], x: int
    ) -> Diagram:
        return sum(
            (measure(functions[a], x, states) for a, states in self._advised.items()), self._store.zero
        )

    @cached_property
    def _advised(self) -> dict[int, Diagram]:
        """The states in which each action is the advice, if there are any."""
        policy = self._scope.where(self.setting.solution.policy_diagram(self.setting.steps_left), -1)
        return {int(a): policy.equals(a) for a in policy.leaves().tolist() if a >= 0}

    @cached_property
    def _value(self) -> Diagram:
        value = self._store.adopt(self._solved.value_diagram(self.setting.steps_left))
        return self._known.where(value, np.inf)

    @cached_property
    def _failures(self) -> dict[int, Diagram]:
        """Where each advised action is not optimal. In scope the solution's own word holds."""
        failures = {}
        for a in self._advised:
            beyond = self._store.adopt(self._solved.optimal_diagram(a, self.setting.steps_left))
            failures[a] = self._scope.where(self.setting.not_optimal(a), self._known & ~beyond)
        return failures

    @cached_property
    def _margins(self) -> dict[int, Diagram]:
        """Each advised action's lead over its best rival; infinite if it is not allowed or has none."""
        actions, nobody = range(len(self.setting.actions)), self._store.constant(-np.inf)
        q = [self._store.adopt(self._solved.q_diagram(a, self.setting.steps_left)) for a in actions]
        before = list(accumulate(q[:-1], Diagram.maximum, initial=nobody))
        after = list(accumulate(q[:0:-1], Diagram.maximum, initial=nobody))[::-1]
        margins = {}
        for a in self._advised:
            rival = before[a].maximum(after[a])
            margins[a] = (self._known & self.setting.compiled.allowed[a]).where(q[a] - rival, np.inf)
        return margins


scores_of = kept(1)(Scores)


def relevance_diagrams(
    solution: Solution,
    rule: str = RULES[0],
    *,
    exclude: Iterable[str] | str = (),
    steps_left: int | None = None,
) -> dict[str, Diagram]:
    """Each variable's score under a rule, as a diagram over the states in scope. It is 0 elsewhere."""
    setting, rule = setting_of(solution, steps_left), rule_named(rule)
    if rule == "ranking":
        raise InputError("the ranking rule has no diagram: explain single states, or survey a sample")
    with limits():
        return {setting.names[x]: scores_of(setting).of(rule, x) for x in setting.included(exclude)}
