"""The dependencies that are installed only on request."""

from importlib import import_module
from typing import Any

from sqlvec import errors


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say in one line that `purpose` needs `extra` and how to get it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise errors.FeatureNotSupported(
            f'{purpose} needs {error.name or module}: pip install "sqlvec[{extra}]"'
        ) from None
