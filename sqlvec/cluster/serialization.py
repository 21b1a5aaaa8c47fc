"""Plans, columns and errors between processes: pickled, with shared things by their names."""

import io
import pickle
import sys
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from ray import ObjectRef

from sqlvec import errors
from sqlvec.catalog.encoding import decode_object, encode_object
from sqlvec.schema import TableDef
from sqlvec.session.parameters import plain
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Vectors
from sqlvec.types.registry import FUNCTIONS, TYPES, Function
from sqlvec.types.text_search.query import Query

_WORTH_SHARING = 1 << 16  # bytes of an array that Ray is to hand over without a copy
_BASES: tuple[type, ...] = bool, str, int, float, bytes, dict, list, tuple
_EVERYWHERE = {"sqlvec", "numpy", "ray", *sys.stdlib_module_names} - {"collections"}
_lines: WeakKeyDictionary[TableDef, bytes] = WeakKeyDictionary()


class _WithAttachments(NamedTuple):
    data: bytes
    buffers: list[Array]
    references: list[Any]  # to objects in its store, which Ray must see to keep them


Packed = bytes | _WithAttachments  # Ray passes on plain bytes most quickly


def is_registered(function: Function) -> bool:
    """Return whether `function` is in the registry.

    If not, it was made for one statement, and no other process knows it.
    """
    return function in FUNCTIONS.get(function.name, ())


def _function(name: str, parameters: tuple[int, ...]) -> Function:
    return next(each for each in FUNCTIONS[name] if _oids(each) == parameters)


def _oids(function: Function) -> tuple[int, ...]:
    return tuple(type.oid for type in function.parameters)


def _type(name: str) -> Type:
    return TYPES[name]


def _reference(position: int) -> None:
    """Stand in a pickle for an object reference. `_Unpickler` knows which is meant."""


def _itself(value: object) -> object:
    return value


@lru_cache(256)
def _is_foreign(kind: type) -> bool:
    """Return whether `kind` may be, or hold, something that only the application knows."""
    return kind.__module__.partition(".")[0] not in _EVERYWHERE


def _simpler(value: object) -> object:
    """Return what it stands for in SQL, in one of Python's own classes if it can be."""
    value = plain(value)
    return next((base(value) for base in _BASES if isinstance(value, base)), value)


class _Unpickler(pickle.Unpickler):
    references: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.references.__getitem__ if found is _reference else found


class _Pickler(pickle.Pickler):
    references: list[Any]

    def reducer_override(self, item: Any) -> Any:
        match item:
            case Vectors():
                return Vectors.of_matrix, (item.matrix(), item.nulls)
            case Type() if TYPES.get(item.name) is item:
                return _type, (item.name,)
            case ArrayType() if type(item) is ArrayType:
                return array_of, (item.element,)
            case Function():
                return _function, (item.name, _oids(item))
            case TableDef():  # equal lines decode to one object, which is what caches go by
                if item not in _lines:
                    _lines[item] = encode_object(item)
                return decode_object, (_lines[item],)
            case ObjectRef():
                self.references.append(item)
                return _reference, (len(self.references) - 1,)
            case Query():  # without what it has derived
                return Query, (item.root,)
            case memoryview():
                return bytes, (item.tobytes(),)
            case _ if _is_foreign(item.__class__) and (simpler := _simpler(item)) is not item:
                return _itself, (simpler,)
        return NotImplemented


def pack(item: object, shares: bool = True) -> Packed:
    buffers = []

    def is_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes < _WORTH_SHARING or not shares:
            return True
        buffers.append(np.frombuffer(raw, np.uint8))
        return False

    pickler = _Pickler(data := io.BytesIO(), 5, buffer_callback=is_inline)
    pickler.references = []
    try:
        pickler.dump(item)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise _unsendable(error) from None
    if not (buffers or pickler.references):
        return data.getvalue()
    return _WithAttachments(data.getvalue(), buffers, pickler.references)


def unpack(packed: Packed) -> Any:
    try:
        if isinstance(packed, bytes):
            return pickle.loads(packed)
        unpickler = _Unpickler(io.BytesIO(packed.data), buffers=packed.buffers)
        unpickler.references = packed.references
        return unpickler.load()
    except (AttributeError, ImportError) as error:  # a class that only the sender has
        raise _unsendable(error) from None


def _unsendable(error: Exception) -> errors.Error:
    return errors.DatatypeMismatch(f"cannot send a value to the shards: {error}")
