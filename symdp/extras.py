"""Libraries that only some features need."""

from importlib import import_module
from types import ModuleType

from symdp.errors import SymdpError


class MissingExtra(SymdpError, ImportError):
    """An optional library is not installed."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import a module, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs {error.name or module}, which comes with symdp's `{extra}` extra: "
            f"run `pip install '.[{extra}]'` in the checkout"
        ) from error
