"""Models: their parts, their checks, and their compilation to diagrams."""

from symdp.model.builder import ModelBuilder
from symdp.model.model import Action, Model, Variable

__all__ = ["Action", "Model", "ModelBuilder", "Variable"]
