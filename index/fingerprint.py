"""A digest of all that decides a function's machine code, and of nothing else.

That is its bytecode, and the constants, functions and intrinsics that it names, and so on from
those. Comments, docstrings, line numbers, paths and the rest of its module have no part in it.
"""

import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np

_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}  # known by their versions


def fingerprint(*values: object) -> str:
    return hashlib.sha256("\n".join(description(values)).encode()).hexdigest()[:24]


def description(value: object, seen: dict[int, int] | None = None) -> Iterator[str]:
    """Yield lines of text that tell `value` from any that would compile differently."""
    seen = {} if seen is None else seen
    parts: list[object] = []
    if isinstance(value, tuple | list):
        yield f"{len(value)} items"
        parts = list(value)
    elif isinstance(value, dict):
        parts = [list(value.items())]
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype!r} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames} {value.co_argcount}"
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, property):
        parts = [value.fget]
    elif not isinstance(value, FunctionType | type) and not hasattr(value, "__wrapped__"):
        yield repr(value)
    elif _is_library(value.__module__):
        yield f"{value.__module__}.{value.__qualname__}"  # type: ignore[attr-defined]
    elif id(value) in seen:
        yield f"as {seen[id(value)]}"
    else:
        seen[id(value)] = len(seen)
        parts = _parts(value)
    for part in parts:
        yield from description(part, seen)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _parts(value: object) -> list[object]:
    """Return what a class, a function, or numba's wrapper of a function is made of."""
    if isinstance(value, type):
        members = {name: each for name, each in vars(value).items() if _is_behaviour(name, each)}
        return [value.__bases__, members]
    if not isinstance(value, FunctionType):
        return [getattr(value, "targetoptions", None), value.__wrapped__]  # type: ignore[attr-defined]
    codes = list(_with_nested(value.__code__))
    constants = [
        None if each is value.__doc__ or isinstance(each, CodeType) else each
        for code in codes
        for each in code.co_consts
    ]
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    modules = [each for each in used if isinstance(each, ModuleType)]
    for module in (each for each in modules if not _is_library(each.__name__)):
        used += [vars(module)[name] for name in names if name in vars(module)]
    integers = [name for name, hint in value.__annotations__.items() if hint in (int, "int")]
    return [codes, constants, used, integers, value.__defaults__]


def _is_behaviour(name: str, member: object) -> bool:
    return isinstance(member, FunctionType | property) or not name.startswith("_")


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
