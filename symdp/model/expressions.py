"""Expression trees: how a model states its tables, rewards and conditions.

Trees are immutable and freely shared, so they compare by identity. Variables and values are positions in
the model's declarations.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, repeat
from typing import Any

from symdp.errors import Location
from symdp.limits import checkpoint

Arithmetic = Fraction | str | tuple[Any, ...]
"""A number, a parameter's name, ("+", *terms), ("*", *factors), or ("^", base, a number)."""


@dataclass(frozen=True, slots=True)
class Formula:
    """Exact arithmetic on parameters. SymPy is slow to import, so its form is made only when asked for."""

    tree: Arithmetic

    @property
    def names(self) -> set[str]:
        """The parameters that it uses."""
        if not isinstance(self.tree, tuple):
            return {self.tree} if isinstance(self.tree, str) else set()
        return {name for operand in self.tree[1:] for name in Formula(operand).names}

    @property
    def exact(self) -> Any:
        """The SymPy expression."""
        import sympy

        if not isinstance(self.tree, tuple):
            return sympy.Symbol(self.tree) if isinstance(self.tree, str) else sympy.Rational(self.tree)
        operator, *operands = self.tree
        kind = {"+": sympy.Add, "*": sympy.Mul, "^": sympy.Pow}[operator]
        return kind(*(Formula(operand).exact for operand in operands))


Scalar = float | Formula


@dataclass(frozen=True, slots=True, eq=False)
class Number:
    """The same number in every state."""

    value: Scalar
    where: Location | None = None


@dataclass(frozen=True, slots=True)
class Band:
    """A wide row that is 0 but for a few neighbouring entries. It reads as the tuple that it stands for."""

    size: int
    start: int
    middle: tuple[Scalar, ...]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Scalar]:
        after = self.size - self.start - len(self.middle)
        return chain(repeat(0.0, self.start), self.middle, repeat(0.0, after))

    def __getitem__(self, value: int) -> Scalar:
        at = range(self.size)[value] - self.start
        return self.middle[at] if 0 <= at < len(self.middle) else 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Vector:
    """A number for each next value of the variable whose table this is part of."""

    entries: tuple[Scalar, ...] | Band
    where: Location | None = None

    @property
    def written(self) -> tuple[Scalar, ...]:
        """Some neighbouring entries, outside which all are 0."""
        return self.entries.middle if isinstance(self.entries, Band) else self.entries


@dataclass(frozen=True, slots=True, eq=False)
class Switch:
    """An operand for each value of a variable: its current value, or if primed its next."""

    variable: int
    primed: bool
    operands: tuple[Expression, ...]
    where: Location | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Sum:
    operands: tuple[Expression, ...]
    where: Location | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Product:
    operands: tuple[Expression, ...]
    where: Location | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Normalised:
    """The one operand, divided by its sum over the next values of a variable."""

    variable: int
    operands: tuple[Expression]
    where: Location | None = None


Expression = Number | Vector | Switch | Sum | Product | Normalised


def bottom_up(roots: Iterable[Expression], known: Container[Expression] = ()) -> Iterator[Expression]:
    """Each distinct part of the roots once, operands first, without recursion and without the known parts."""
    seen: set[Expression] = set()
    stack: list[tuple[Expression | None, Iterator[Expression]]] = [(None, iter(roots))]
    while stack:
        for part in stack[-1][1]:
            if part in seen or part in known:
                continue
            seen.add(part)
            if not len(seen) % 256:
                checkpoint()
            if isinstance(part, Number | Vector):
                yield part
            else:
                stack.append((part, iter(part.operands)))
                break
        else:
            if finished := stack.pop()[0]:
                yield finished
