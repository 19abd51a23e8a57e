"""Solve factored Markov decision processes exactly, and explain the advice."""

from symdp import _kernel  # noqa: F401  (its import hook must precede every hot module)
from symdp.errors import InputError, LimitError, ModelError, StateError, SymdpError
from symdp.language import load, loads
from symdp.model import Model
from symdp.solver import Solution, solve

__all__ = [
    "InputError",
    "LimitError",
    "Model",
    "ModelError",
    "Solution",
    "StateError",
    "SymdpError",
    "load",
    "loads",
    "solve",
]
