"""A factored MDP as its author states it.

    V_0 = R        V_k+1(s) = max over allowed a of  R(s) - C(a, s) + discount * E[V_k(s') | s, a]

A model is immutable and holds expression trees. Diagrams come from compiling it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from symdp.errors import Location
from symdp.model.expressions import Expression, Formula, Scalar
from symdp.model.states import Names, State, encode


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

    @cached_property
    def index(self) -> Names:
        """Call it with a value for that value's position."""
        return Names(self.values, "value", self.name)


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
    discount_formula: Formula | None = None  # where the discount depends on parameters

    @cached_property
    def variable_index(self) -> Names:
        """Call it with a variable's name for its position."""
        return Names([variable.name for variable in self.variables], "variable")

    @cached_property
    def action_index(self) -> Names:
        """Call it with an action's name for its position."""
        return Names([action.name for action in self.actions], "action")

    @property
    def state_count(self) -> int:
        return math.prod(len(variable.values) for variable in self.variables)

    @cached_property
    def initial_state(self) -> tuple[int, ...] | None:
        """The row of the starting state, if init is a single state."""
        from symdp.model.compiler import Compiler

        if self.init is None:
            return None if self.variables else ()
        start, everything = Compiler(self).diagram(self.init), range(len(self.variables))
        if start.count(everything) != 1:
            return None
        path = start.pick() or {}
        return tuple(path.get(i, 0) for i in everything)

    def encode(self, state: State) -> tuple[int, ...]:
        """A state's row: the position of each variable's value. Raises `StateError`."""
        return encode(self, state)

    def decode(self, row: Iterable[int]) -> dict[str, str]:
        """The state that a row stands for."""
        return {variable.name: variable.values[value] for variable, value in zip(self.variables, row)}

    def number(self, scalar: Scalar) -> float:
        """A number of the model, under its parameter values."""
        if not isinstance(scalar, Formula):
            return scalar
        exact = scalar.exact
        while symbols := exact.free_symbols:
            exact = exact.xreplace({symbol: self.parameters[symbol.name].exact for symbol in symbols})
        return float(exact)
