"""Functions of the state as diagrams: structured backups, and jumps on the partition that they settle."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property, reduce

import numpy as np

from symdp.diagrams import Diagram, Flags, Flat, Floats, Integers
from symdp.model.compiler import fold
from symdp.solver.bellman import Slack
from symdp.solver.iteration import Convergence
from symdp.solver.on_tape import TapeSpace
from symdp.solver.outcomes import Outcomes
from symdp.solver.payoff import Payoff
from symdp.solver.regression import Regression, Team
from symdp.solver.tape import trace_blocks

_NOISE = 2.0**-44  # values this close, relative to their size, were probably equal before rounding
_SHARED_FROM = 100_000  # steps of a backup, from which threads repay their stores
_FINER = 2  # times the value's size, past which a partition starts afresh


class DiagramSpace:
    """The states in `care`. Elsewhere a function holds whatever keeps its diagram small."""

    way = "diagrams"
    first_jump = 8

    def __init__(self, outcomes: Outcomes, care: Diagram) -> None:
        self.outcomes, self.care = outcomes, care
        self.variables = frozenset(outcomes.variables.tolist())
        self.compiled, self.store = outcomes.compiled, care.store
        actions = range(len(outcomes.preconditions))
        self.regression = Regression(self.compiled, outcomes.variables.tolist(), care, actions)

    def count(self) -> int:
        return self.care.count(self.variables)

    def covers(self, rows: Integers) -> Flags:
        return self.at(self.care, rows).astype(bool)

    def region(self) -> Diagram:
        return self.care

    def lift(self, terms: Iterable[Diagram]) -> Diagram:
        parts = [self.store.adopt(term).restrict(self.care) for term in terms]
        return fold(lambda a, b: (a + b).restrict(self.care), parts or [self.store.zero])

    def lower(self, function: Diagram) -> Diagram:
        return function

    def at(self, function: Diagram, rows: Integers) -> Floats:
        return function.flat.leaves[function.flat.leaves_at(rows)]

    def freeze(self, function: Diagram) -> Flat:
        return function.flat

    def thaw(self, flat: Flat) -> Diagram:
        return self.store.unflatten(flat)[0]

    def optimising(self, payoff: Payoff) -> DiagramOperator:
        return DiagramOperator(self, payoff)

    def following(self, payoff: Payoff, policy: Diagram, until: Diagram | None = None) -> DiagramOperator:
        return DiagramOperator(self, payoff, policy, until)

    def choices(self, payoff: Payoff, value: Diagram) -> DiagramChoices:
        return DiagramChoices(self, payoff, value)


class DiagramOperator:
    def __init__(
        self, space: DiagramSpace, payoff: Payoff, policy: Diagram | None = None, until: Diagram | None = None
    ) -> None:
        self.space, self.payoff, self.policy, self.until = space, payoff, policy, until
        self.roundings = space.outcomes.roundings + payoff.roundings
        self._partition, self._last_work = space.store.zero, 0

    @cached_property
    def _gains(self) -> tuple[Diagram, dict[Diagram, list[int]]]:
        """The gain that all actions share, and the actions that have each further gain."""
        shared, own = self.payoff.split
        groups: dict[Diagram, list[int]] = {}
        for a, terms in enumerate(own):
            groups.setdefault(self.space.lift(terms), []).append(a)
        return self.space.lift(shared), groups

    @cached_property
    def _team(self) -> Team:
        return Team(self.space.regression, self._gains[1])

    def _best(self, ahead: Diagram) -> Diagram:
        space, groups, before = self.space, self._gains[1], self.space.store.work
        if self._last_work > _SHARED_FROM and len(self.payoff.gains) >= 4:
            return self._team.best(ahead)
        best = space.regression.best(ahead, groups)
        self._last_work = space.store.work - before
        return best

    def backup(self, value: Diagram) -> Diagram:
        space, (shared, groups), ahead = self.space, self._gains, self.payoff.discount * value
        if self.policy:
            means = space.regression.means(ahead)
            chosen = (
                self.policy.equals(a) * (gain + means[a]) for gain, group in groups.items() for a in group
            )
            best = reduce(Diagram.__add__, chosen)
        else:
            best = self._best(ahead)
        value = shared + best
        if self.until:
            value = self.until.where(space.lift(self.payoff.final), value)
        return value.restrict(space.care)

    def tidy(self, value: Diagram, leeway: float) -> tuple[Diagram, float]:
        leaves = value.flat.leaves
        order = np.argsort(leaves)
        rising = leaves[order]
        near = np.minimum(leeway, _NOISE * np.abs(rising))
        starts = np.append(True, np.diff(rising) > near[1:])
        if starts.all():
            return value, 0.0
        firsts = rising[starts][starts.cumsum() - 1]
        merged = np.empty_like(leaves)
        merged[order] = np.where(rising - firsts <= near, firsts, rising)
        return value.map(lambda _: merged), float((leaves - merged).max())

    def span(self, function: Diagram) -> tuple[float, float]:
        inside = function.restrict(self.space.care)
        return inside.min(), inside.max()

    def _refine(self, value: Diagram) -> Diagram:
        """The last partition, split by a value. A bad jump merges values that the next must keep apart."""

        def numbered(diagram: Diagram) -> Diagram:
            return diagram.map(lambda leaves: np.arange(len(leaves)))

        both = (self._partition * len(value.flat.leaves) + numbered(value)).restrict(self.space.care)
        self._partition = numbered(both if both.size <= _FINER * value.size else value)
        return self._partition

    def jump(self, value: Diagram, precision: float) -> tuple[Diagram, int]:
        """Solve the small MDP of one state from each block of equal values, and put its values back."""
        space = self.space
        flat = self._refine(value).flat
        numbered = flat.with_leaves(np.arange(len(flat.leaves), dtype=float))
        inside = numbered if space.care.is_constant else space.care.where(space.thaw(numbered), -1).flat
        rows = inside.witnesses(space.compiled.n)[np.argsort(inside.leaves)[-len(flat.leaves) :]]
        most_visits = 100_000 + 16 * len(self.payoff.gains) * (len(flat.nodes) + len(flat.leaves))
        tape = trace_blocks(space.outcomes, flat, rows, most_visits)
        if tape is None:
            return value, 10
        blocks = TapeSpace("blocks", space.outcomes, tape)
        if self.policy:
            operator = blocks.following(self.payoff, blocks.lift([self.policy]), self.until)
        else:
            operator = blocks.optimising(self.payoff)
        small = Convergence(
            operator, space.at(value, rows), precision / (1 - self.payoff.discount), first_jump=1
        )
        small.run()
        return self.tidy(space.thaw(flat.with_leaves(small.value)), precision)[0], 3


class DiagramChoices:
    def __init__(self, space: DiagramSpace, payoff: Payoff, value: Diagram) -> None:
        self._space, self._payoff = space, payoff
        self._means = list(space.regression.means(payoff.discount * value).values())
        self.q = cache(self._q)
        self._bar = cache(self._least_optimal)

    @cached_property
    def _flat(self) -> Flat:
        return self._space.store.flatten(self._means)

    def at(self, rows: Integers) -> Floats:
        leaves = [self._flat.leaves_at(rows, a) for a in range(len(self._means))]
        means: Floats = self._flat.leaves[np.transpose(leaves)]
        return self._payoff.at(rows) + means

    def _q(self, a: int) -> Diagram:
        shared, own = self._payoff.split
        return self._space.lift(shared) + self._space.lift(own[a]) + self._means[a]

    def _least_optimal(self, slack: Slack) -> Diagram:
        best = reduce(Diagram.maximum, map(self.q, range(len(self._means))))
        return best.restrict(self._space.care).map(lambda q: q - slack(q))

    def optimal(self, a: int, slack: Slack) -> Diagram:
        return self.q(a) >= self._bar(slack)

    def policy(self, slack: Slack) -> Diagram:
        policy = self._space.store.constant(len(self._means) - 1)
        for a in reversed(range(len(self._means) - 1)):
            policy = self.optimal(a, slack).where(a, policy)
        return policy.restrict(self._space.care)
