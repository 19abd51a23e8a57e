"""Exact arithmetic on parameters, within the stated limits. SymPy loads only when a formula is made."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from typing import Any

from symdp.errors import ModelError
from symdp.model.bounds import MOST_BITS, MOST_EXPONENT
from symdp.model.expressions import Formula
from symdp.model.states import suggestion

PARAMETER_NAME = re.compile(r"[^\W\d]\w*")
_DECIMAL = r"(?:\d{1,1000}(?:\.\d{0,1000})?|\.\d{1,1000})(?:[eE][+-]?\d{1,3})?"
_QUOTIENT = re.compile(rf"([+-]?{_DECIMAL})(?:\s*/\s*({_DECIMAL}))?")


class Undefined(ArithmeticError):
    """A formula has no value. The message completes "the formula ..."."""


def exactly(number: object) -> Fraction:
    """A number as it was written, so that 0.1 is a tenth. Text such as ``1/3`` is taken too."""
    if isinstance(number, numbers.Rational):
        return bounded(Fraction(int(number.numerator), int(number.denominator)))
    match = _QUOTIENT.fullmatch(str(number).strip().strip("{}").strip())
    if not match:
        raise Undefined("is not a number such as 0.2, 1e-3 or 1/3")
    return bounded(Fraction(match[1]) * power(Fraction(match[2] or 1), -1))


def real(number: Any, what: str) -> float:
    """A caller's number as a float."""
    try:
        return float(number)
    except (TypeError, ValueError, OverflowError):
        raise ModelError(
            f"{what} must be a number that a float can hold, not this {type(number).__name__}"
        ) from None


def rational(number: Fraction) -> Any:
    import sympy

    return sympy.Rational(number.numerator, number.denominator)


def bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def bounded(number: Fraction, times: int = 1) -> Fraction:
    if bits(number) * times > MOST_BITS:
        raise Undefined(f"needs numbers longer than the limit of {MOST_BITS:,} bits")
    return number


def power(base: Fraction, exponent: Fraction | int) -> Fraction:
    if exponent.denominator != 1 or abs(exponent) > MOST_EXPONENT:
        raise Undefined(f"has an exponent that is not a whole number within the limit of {MOST_EXPONENT:,}")
    if base == 0 and exponent < 0:
        raise Undefined("divides by zero")
    return bounded(base, abs(int(exponent))) ** int(exponent)


def evaluate(exact: Any, values: Mapping[str, Fraction]) -> Fraction:
    """The value of a SymPy expression. SymPy's own substitution would put no bound on the work."""
    if exact.is_Rational or exact.is_Float:
        return exactly(exact if exact.is_Rational else float(exact))
    if exact.is_Symbol:
        if exact.name not in values:
            raise Undefined(f"uses {exact.name}, which has no value")
        return values[exact.name]
    if exact.is_Pow:
        return power(evaluate(exact.base, values), evaluate(exact.exp, values))
    if not (exact.is_Add or exact.is_Mul):
        raise Undefined("may use only + - * / and whole powers")
    total = Fraction(exact.is_Mul)
    for operand in exact.args:
        value = evaluate(operand, values)
        total = bounded(total * value if exact.is_Mul else total + value)
    return total


def resolve(parameters: Mapping[str, Formula]) -> tuple[dict[str, Fraction], dict[str, str]]:
    """The value of each parameter that has one, and the faults that leave the others without."""
    needs = {name: sorted(s.name for s in formula.exact.free_symbols) for name, formula in parameters.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        return {}, {error.args[1][0]: f"depends on itself: {' -> '.join(reversed(error.args[1]))}"}
    values: dict[str, Fraction] = {}
    faults: dict[str, str] = {}
    for name in filter(parameters.__contains__, order):
        if any(need in parameters and need not in values for need in needs[name]):
            continue
        try:
            values[name] = evaluate(parameters[name].exact, values)
        except Undefined as fault:
            faults[name] = str(fault)
    return values, faults


def overridden(parameters: Mapping[str, Formula], changes: Mapping[str, object]) -> dict[str, Formula]:
    """The parameters, with new numbers for some."""
    result, problems = dict(parameters), []
    for name, value in changes.items():
        if name not in parameters:
            hint = suggestion(str(name), parameters, "parameters")
            problems.append(f"the model has no parameter {name}: {hint}")
            continue
        try:
            result[name] = Formula(rational(exactly(value)))
        except Undefined as fault:
            problems.append(f"the value given for the parameter {name} {fault}")
    if problems:
        raise ModelError(*problems)
    return result
