"""Arithmetic between braces, built into SymPy from the parse tree. No text is ever given to SymPy."""

from __future__ import annotations

from collections.abc import Collection
from fractions import Fraction
from typing import Any

import sympy
from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from symdp.language.grammar import PARSER
from symdp.language.report import Report, shown
from symdp.model.bounds import MOST_FORMULA_LENGTH, MOST_FORMULA_NESTING
from symdp.model.expressions import Formula
from symdp.model.parameters import Undefined, bounded, exactly, power, rational
from symdp.model.states import suggestion


def read_formula(text: str, offset: int, parameters: Collection[str], report: Report) -> Formula | None:
    """The formula in a word that has its braces, or None once its mistakes are reported."""
    inside = text[1:-1]
    try:
        if len(inside) > MOST_FORMULA_LENGTH:
            raise Undefined(f"is longer than the limit of {MOST_FORMULA_LENGTH:,} characters")
        tree = PARSER.parse(inside, "formula")
        names = [
            t for part in tree.iter_subtrees() for t in part.children if getattr(t, "type", "") == "PARAMETER"
        ]
        unknown: list[Any] = [name for name in names if name not in parameters]
        for name in unknown:
            if name not in report.skipped:
                hint = suggestion(name, parameters, "parameters")
                report.add(offset + 1 + name.start_pos, f"unknown parameter {shown(name)}", hint)
        return None if unknown else Formula(_exact(tree.children[0], 0))
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        at = len(inside) if ended else error.pos_in_stream or 0
        message = "the formula stops short" if ended else f"did not expect {shown(inside[at])} in a formula"
        report.add(
            offset + 1 + at, message, "a formula has numbers, parameters, + - * / ^ and round brackets"
        )
    except Undefined as fault:
        report.add(offset, f"this formula {fault}")
    return None


def _exact(node: Tree[Token] | Token, depth: int) -> Any:
    if isinstance(node, Token):
        return rational(exactly(node.value)) if node.type == "NUMBER" else sympy.Symbol(node.value)
    if depth > MOST_FORMULA_NESTING:
        raise Undefined(f"nests deeper than the limit of {MOST_FORMULA_NESTING}")
    first, *rest = node.children
    if node.data == "signed":
        return _exact(rest[0], depth + 1) * (-1 if first == "-" else 1)
    result = _exact(first, depth + 1)
    if node.data == "power":
        return _raised(result, _exact(rest[0], depth + 1))
    for operator, child in zip(rest[::2], rest[1::2]):
        operand = _exact(child, depth + 1)
        if operator in ("+", "-"):
            result = result + operand if operator == "+" else result - operand
        else:
            result *= operand if operator == "*" else _raised(operand, sympy.Integer(-1))
        bounded(_coefficient(result))
    return result


def _coefficient(exact: Any) -> Fraction:
    return exactly(exact.as_coeff_Mul()[0])


def _raised(base: Any, exponent: Any) -> Any:
    if not exponent.is_Rational:
        raise Undefined("has a parameter in an exponent")
    power(_coefficient(base), exactly(exponent))  # SymPy works this part out at once, however large
    result = base**exponent
    for inner in result.atoms(sympy.Pow):
        power(Fraction(1), int(inner.exp))
    return result
