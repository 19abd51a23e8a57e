"""Models: their parts, their checks, and their compilation to diagrams."""

from symdp.model.model import Action, Model, Variable

__all__ = ["Action", "Model", "Variable"]
