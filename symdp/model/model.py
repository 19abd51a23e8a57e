"""A factored MDP as its author states it.

    V_0 = R        V_k+1(s) = max over allowed a of  R(s) - C(a, s) + discount * E[V_k(s') | s, a]

A model is immutable and holds expression trees. Diagrams come from compiling it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from symdp.errors import Location
from symdp.model.expressions import Expression, Formula, Scalar


@dataclass(frozen=True)
class Variable:
    """A state variable. An ordered one has a nominal number for each value."""

    name: str
    values: tuple[str, ...]
    nominal: tuple[float, ...] | None = None
    where: Location | None = field(default=None, compare=False, repr=False)

    @property
    def ordered(self) -> bool:
        return self.nominal is not None


@dataclass(frozen=True, eq=False)
class Action:
    """A table for each variable (None keeps its value), a cost, and where the action is allowed (not 0)."""

    name: str
    tables: tuple[Expression | None, ...] = field(repr=False)
    cost: Expression | None = field(default=None, repr=False)
    precondition: Expression | None = field(default=None, repr=False)
    where: Location | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """R is the sum of the named reward terms. A condition holds where it is not 0."""

    variables: tuple[Variable, ...]
    actions: tuple[Action, ...]
    rewards: Mapping[str, Expression]
    discount: float
    horizon: int | None = None
    tolerance: float | None = None
    init: Expression | None = None
    conditions: Mapping[str, Expression] = field(default_factory=dict)
    parameters: Mapping[str, Formula] = field(default_factory=dict)
    unnormalised: bool = False
    name: str = "model"

    def number(self, scalar: Scalar) -> float:
        """A number of the model, under its parameter values."""
        if not isinstance(scalar, Formula):
            return scalar
        exact = scalar.exact
        while symbols := exact.free_symbols:
            exact = exact.xreplace({symbol: self.parameters[symbol.name].exact for symbol in symbols})
        return float(exact)
