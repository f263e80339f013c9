"""Reads one `.npy` array, alone or inside an `.npz`, without NumPy's own unpickling."""

import math
from typing import IO, Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.formats.safe_pickle import load_pickle
from acme_explore.data.source import first_line, reading
from acme_explore.errors import InputError

_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


class NpyArray:
    """An array that reads its rows on demand. In a compressed file, only forward reads are fast."""

    def __init__(self, file: IO[bytes], size_bytes: int, where: str) -> None:
        self._file, self._where, self._size_bytes = file, where, size_bytes
        try:
            header = _HEADER_READERS[np.lib.format.read_magic(file)](file)
        except (
            Exception
        ) as error:  # The header is Python source, and parsing it can raise anything.
            raise InputError(
                f"{where} has a truncated or damaged header: {first_line(error)}. Copy or save it "
                "again."
            ) from error
        self.shape, self._fortran_order, self.dtype = header
        self._start = file.tell()
        self._whole: Any = None
        declared = limits.declared_bytes([self])
        if not self.dtype.hasobject:
            limits.check_source_size(declared, f"{where} of shape {self.shape}")
            if not 0 <= declared <= size_bytes - self._start:
                raise InputError(
                    f"{where} is truncated: its shape {self.shape} needs {declared:,} bytes, and "
                    f"it has {size_bytes - self._start:,}. Copy or save it again."
                )

    def __getitem__(self, rows: Any) -> np.ndarray:
        if rows is ... or self._fortran_order or self.dtype.hasobject:
            return self.whole()[rows]
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        content = self._read(start * row_bytes, (stop - start) * row_bytes)
        return content.reshape(stop - start, *self.shape[1:])

    def whole(self) -> Any:
        """Returns the whole array, which is read once and then kept."""
        if self._whole is None:
            limits.check_memory(self._size_bytes, self._where, "Store plain arrays, in C order.")
            if self.dtype.hasobject:
                self._file.seek(self._start)
                self._whole = load_pickle(self._file, self._where)
            else:
                content = self._read(0, limits.declared_bytes([self]))
                self._whole = content.reshape(self.shape, order="F" if self._fortran_order else "C")
        return self._whole

    def _read(self, offset: int, size_bytes: int) -> np.ndarray:
        with reading(self._where):
            self._file.seek(self._start + offset)
            return np.frombuffer(self._file.read(size_bytes), self.dtype)
