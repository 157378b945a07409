"""Reads and writes training examples as an `.npz` file, with an array `[count, ...]` per field."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from jaxzero._utils.files import writing_atomically
from jaxzero.errors import UserError
from jaxzero.storage.tables import Table

MAX_BYTES = 8 * 2**30
"""The limit on the total size of a file's arrays after decompression."""


def write_examples(file: Path, examples: Table) -> None:
    """Writes `examples` to a compressed file, which appears only once it is complete."""
    with writing_atomically(file) as draft, draft.open("wb") as opened:
        np.savez_compressed(opened, allow_pickle=False, **examples)


def read_examples(file: Path) -> Table:
    """Reads a file's arrays. It refuses pickled objects, and more than `MAX_BYTES` of data."""
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_BYTES:
            with np.load(file, allow_pickle=False) as arrays:
                return {name: np.asarray(array) for name, array in arrays.items()}
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}; check the path") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, MemoryError) as error:
        raise UserError(
            f"{file} is not an .npz file of plain arrays ({error}); `jaxzero export` writes one"
        ) from None
    raise UserError(
        f"{file} unpacks to over the limit of {MAX_BYTES // 2**30} GiB; keep fewer examples"
    )
