"""From a model to a `Solution`."""

from symdp.solver.solution import Solution
from symdp.solver.solve import METHODS, solve

__all__ = ["METHODS", "Solution", "solve"]
