"""Value iteration, policy iteration and backward induction, on any `Operator`.

With T the backup, g the discount and e the rounding in one backup, a value V' = T V is within
``(g * |V' - V| + e) / (1 - g)`` of the fixed point, and so is every Q computed from V. This holds wherever
V came from, so a guess can cost time but never accuracy. With a horizon, the roundings add up.

A run takes one backup a step, and a step that is cut short changes nothing, so runs can take turns.
"""

from __future__ import annotations

import logging
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, cast

from symdp.diagrams import Diagram, Flat
from symdp.solver.bellman import F, Operator, Space
from symdp.solver.payoff import Payoff

_UNIT = 2.0**-53  # the relative error of one rounding
_SETTLED = 1e-12  # of itself: how little each value must change where the tolerance cannot be certified
_KEPT_BYTES = 2**28  # of a horizon's stages. Those in between are computed again when asked for.
USUAL_BACKUPS = 25  # without a horizon, thanks to jumping

log = logging.getLogger(__name__)


class Run(ABC, Generic[F]):
    payoff: Payoff
    value: F
    kept: dict[int, Any]  # by stage, in the run's own form
    backups = 0
    bound = math.inf
    done = False

    @abstractmethod
    def step(self) -> None: ...

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the run that is over."""

    def stage(self, steps: int) -> F:
        value = self.kept[steps]
        if isinstance(value, Flat) and isinstance(self.value, Diagram):
            value = self.value.store.unflatten(value)[0]
        return cast(F, value)

    def recall(self, kept: dict[int, F], backups: int, bound: float) -> None:
        """Take the end of an earlier run as this one's."""
        self.kept, self.value, self.backups, self.bound, self.done = (
            kept,
            kept[max(kept)],
            backups,
            bound,
            True,
        )

    def take_over(self, other: Run[F], convert: Callable[[F], F]) -> None:
        """Go on from where a run in another space has got to."""
        self.value, self.backups, self.bound = convert(other.value), other.backups, other.bound

    def run(self, report: Callable[[float, int], None] | None = None) -> None:
        while not self.done:
            self.step()
            if report:
                report(self.progress, self.backups)


def _backup(operator: Operator[F], value: F, leeway: float) -> tuple[F, float]:
    """The next value, and a bound on the rounding in it."""
    size = max(map(abs, operator.span(value))) + operator.payoff.ceiling
    new, moved = operator.tidy(operator.backup(value), leeway)
    return new, moved + operator.roundings * _UNIT * size


class Convergence(Run[F]):
    """Value iteration that jumps ahead now and then."""

    def __init__(self, operator: Operator[F], start: F, tolerance: float, first_jump: int) -> None:
        self.operator, self.payoff, self.tolerance = operator, operator.payoff, tolerance
        self.value, self.kept = start, {}
        self._discount = operator.payoff.discount
        self._aim = tolerance * (1 - self._discount)  # the change per backup that the tolerance allows
        self._next_jump = first_jump
        self._first = self._least = math.inf
        self._failures = 0
        self._give_up = math.inf

    def take_over(self, other: Run[F], convert: Callable[[F], F]) -> None:
        super().take_over(other, convert)
        if isinstance(other, Convergence):
            self._next_jump, self._first = other._next_jump, other._first

    def guess(self) -> tuple[F, int]:
        return self.operator.jump(self.value, self._aim * 1e-4)

    def step(self) -> None:
        jumping = self.backups >= self._next_jump
        old, wait = self.guess() if jumping else (self.value, 0)
        new, rounding = _backup(self.operator, old, self._aim / 16)
        change = new - old
        residual = max(map(abs, self.operator.span(change)))
        self.kept, self.value, self.backups = {0: old, 1: new}, new, self.backups + 1
        self.bound = (self._discount * residual + rounding) / (1 - self._discount)
        if jumping:
            # Jumps that keep failing grow ever rarer, until plain backups converge between two of them.
            self._failures = 0 if residual < self._least / 2 else self._failures + 1
            self._next_jump = self.backups - 1 + wait + int(1.2 ** max(0, self._failures - 4)) - 1
        if residual < self._least / 2:
            self._least = residual
        self._first = self.bound if self._first == math.inf else self._first
        self.done = self.bound <= self.tolerance or (
            rounding > self._aim / 2 and self._settled(change, residual, rounding)
        )

    def _settled(self, change: F, residual: float, rounding: float) -> bool:
        """Whether to stop although doubles cannot certify the tolerance."""
        if self._discount * residual > 4 * rounding:
            return False
        if self.operator.span(abs(change) - _SETTLED * abs(self.value))[1] <= self._aim * 1e-6:
            return True
        if self._give_up == math.inf:
            self._give_up = self.backups + min(100 / (1 - self._discount), 50_000)
        if self.backups >= self._give_up:
            log.warning(
                "small values are lost in the rounding of large ones; all are within %.3g", self.bound
            )
        return self.backups >= self._give_up

    @property
    def progress(self) -> float:
        if self.done or not self._first > self.tolerance > 0:
            return 1.0
        return min(max(math.log(self._first / self.bound) / math.log(self._first / self.tolerance), 0.0), 1.0)


class PolicyIteration(Convergence[F]):
    """Evaluates the greedy policy after every backup."""

    def __init__(self, space: Space[F], payoff: Payoff, start: F, tolerance: float) -> None:
        super().__init__(space.optimising(payoff), start, tolerance, first_jump=1)
        self._space: Space[F] = space

    def guess(self) -> tuple[F, int]:
        payoff = self.operator.payoff
        policy = self._space.choices(payoff, self.value).policy(lambda best: 0 * best + self._aim / 16)
        evaluation = Convergence(self._space.following(payoff, policy), self.value, self.tolerance / 16, 1)
        evaluation.run()
        return evaluation.value, 1


class Induction(Run[F]):
    """A fixed number of backups, with the value after each. `operator` gives the backup of each stage."""

    def __init__(
        self,
        payoff: Payoff,
        operator: Callable[[int], Operator[F]],
        start: F,
        horizon: int,
        tolerance: float,
        stationary: bool,
    ) -> None:
        self.payoff, self.horizon = payoff, horizon
        self._operator, self._stationary = operator, stationary
        self._leeway = tolerance / 16 / max(horizon, 1)
        self.value, self.bound, self.done = start, 0.0, horizon == 0
        self.kept = {0: start}
        self._stride, self._bytes = 1, 0
        self._recent: dict[int, F] = {}
        self._lock = threading.Lock()

    def take_over(self, other: Run[F], convert: Callable[[F], F]) -> None:
        super().take_over(other, convert)
        if isinstance(other, Induction):
            self.kept = other.kept | {0: self.kept[0]}
            self._stride, self._bytes = other._stride, other._bytes

    def step(self) -> None:
        operator = self._operator(self.backups + 1)
        new, rounding = _backup(operator, self.value, self._leeway)
        fixed = self._stationary and self.backups % 8 == 7 and operator.span(new - self.value) == (0, 0)
        self.backups += 1
        self.bound = operator.payoff.discount * self.bound + rounding
        if fixed:  # every later stage is this one
            left, discount = self.horizon - self.backups, operator.payoff.discount
            self.bound += rounding * (min(left, 1 / (1 - discount)) if discount < 1 else left)
        self.done = fixed or self.backups == self.horizon
        if self.done:
            self.kept |= {self.backups - 1: self.value, self.backups: new}
        elif self.backups % self._stride == 0:
            # Left in the store, old stages would crowd the tables that every backup goes through.
            self.kept[self.backups] = new.flat if isinstance(new, Diagram) else new
            self._bytes += self.kept[self.backups].nbytes + 256
            if self._bytes > _KEPT_BYTES and len(self.kept) > self._stride:
                self._stride, self._bytes = 2 * self._stride, self._bytes // 2
                self.kept = {k: value for k, value in self.kept.items() if k % self._stride == 0}
        self.value = new

    @property
    def progress(self) -> float:
        return 1.0 if self.done else self.backups / self.horizon

    def stage(self, steps: int) -> F:
        """The value with so many steps left."""
        steps = min(steps, self.backups)
        if steps in self.kept:
            return super().stage(steps)
        with self._lock:
            if steps not in self._recent:
                first = max(k for k in self.kept if k < steps)
                recent = {first: super().stage(first)}
                for k in range(first + 1, min(k for k in self.kept if k > steps)):
                    recent[k] = _backup(self._operator(k), recent[k - 1], self._leeway)[0]
                self._recent = recent
            return self._recent[steps]
