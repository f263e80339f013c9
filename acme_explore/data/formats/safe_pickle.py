"""Reads a pickle's data and runs none of its code. This is the only module that unpickles.

Even NumPy's own constructors would let a pickle forge pointers, so each name on the allow-list
leads to a stand-in that checks its arguments.
"""

import math
import pickle
import re
from typing import IO, Any

import numpy as np

from acme_explore.data.source import first_line
from acme_explore.errors import InputError

_PLAIN_TYPE = re.compile(r"[biufSUO]\d+")


class _Dtype:
    def __init__(self, code: str, *options: object) -> None:
        if not _PLAIN_TYPE.fullmatch(code):
            raise pickle.UnpicklingError(f"arrays of type {code} are not numbers, text or objects")
        self.real = np.dtype(object if code.startswith("O") else code)

    def __setstate__(self, state: tuple) -> None:
        self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: tuple) -> None:
        _, shape, dtype, fortran_order, content = state
        dtype, size = _real(dtype), math.prod(shape)
        content = list(content) if dtype.hasobject else _bytes(content)
        if len(content) != size * (1 if dtype.hasobject else dtype.itemsize):
            raise pickle.UnpicklingError(f"an array's content does not fill its shape {shape}")
        super().__setstate__((1, tuple(shape), dtype, bool(fortran_order), content))


def _real(dtype: object) -> np.dtype:
    if not isinstance(dtype, _Dtype) or not isinstance(dtype.real, np.dtype):
        raise pickle.UnpicklingError("an array has no type")
    return dtype.real


def _bytes(content: object) -> bytes:
    if not isinstance(content, str | bytes | bytearray):
        raise pickle.UnpicklingError("an array's content is not bytes")
    return content.encode("latin1") if isinstance(content, str) else bytes(content)


def _empty_array(*arguments: object) -> np.ndarray:
    return np.empty(0).view(_Array)


def _from_buffer(
    content: object, dtype: object, shape: tuple, order: Any, axes: tuple | None = None
) -> np.ndarray:
    """NumPy 2 may keep a transposed array as it lies in memory, with its order of axes."""
    values = np.frombuffer(_bytes(content), _real(dtype))
    if order == "K" and axes is not None:
        return values.reshape(shape).transpose(axes).view(_Array)
    return values.reshape(shape, order=order).view(_Array)


def _from_jax(make: object, arguments: object, state: tuple, abstract: object) -> np.ndarray:
    """A JAX array, as in SERL's files, is pickled with the state of its NumPy copy."""
    array = _empty_array()
    array.__setstate__(state)
    return array


def _scalar(dtype: object, content: object) -> Any:
    return np.frombuffer(_bytes(content), _real(dtype))[0] if content else ""


def _no_direct_call(*arguments: object) -> None:
    raise pickle.UnpicklingError("it calls numpy.ndarray directly")


_ALLOWED = {
    "numpy.ndarray": _no_direct_call,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "jax._src.array._reconstruct_array": _from_jax,
    "collections.OrderedDict": dict,  # Gym's dict observations.
    # How protocols 0 to 2 spell bytes.
    "_codecs.encode": lambda content, encoding: _bytes(content),
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], where: str) -> None:
        super().__init__(file, encoding="latin1")  # As NumPy reads Python 2's pickles.
        self._where = where

    def find_class(self, module: str, name: str) -> Any:
        stand_in: Any = _ALLOWED.get(f"{module}.{name}".replace("numpy._core.", "numpy.core."))
        if stand_in is None:
            raise InputError(
                f"{self._where} holds a pickle that names {f'{module}.{name}'!r:.200}, which is "
                "refused. Save it with NumPy arrays, lists, dicts, numbers and text alone."
            )
        # A new function each time, since a pickle can set attributes on any object that it gets.
        return lambda *arguments: stand_in(*arguments)


def load_pickle(file: IO[bytes], where: str) -> Any:
    try:
        return _Unpickler(file, where).load()
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(
            f"{where} is a truncated, damaged or unsupported pickle: {first_line(error)}. Save it "
            "again, with NumPy arrays of numbers."
        ) from error
