"""Functions that read users' text files, check output paths and write files atomically."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path

import webencodings

from jaxzero.errors import UserError

MAX_TEXT_BYTES = 64 * 2**20


def read_text(path: Path, most_bytes: int | None = None, *, errors: str = "replace") -> str:
    """Returns a file's text, with every line ending converted to a newline.

    The file is read as UTF-8 unless a byte order mark says otherwise. A byte that is not valid
    UTF-8, such as an accent in a legacy Windows encoding, becomes the replacement character,
    unless `errors` names another of Python's handlers.

    Raises:
        UserError: If the file cannot be read, is not text, or is larger than `most_bytes`, which is
            `MAX_TEXT_BYTES` by default.
    """
    data = read_bytes(path, most_bytes or MAX_TEXT_BYTES)
    text, _ = webencodings.decode(data, "utf-8", errors)
    if "\0" in text:
        raise UserError(f"{path} is not a text file; save it as UTF-8")
    return io.StringIO(text, newline=None).read()


def read_bytes(path: Path, most_bytes: int) -> bytes:
    """Returns a file's contents, or raises `UserError` if it is unreadable or too large."""
    require_local(path)
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    if len(data) > most_bytes:
        raise UserError(f"{path} is over the limit of {most_bytes:,} bytes; give a smaller file")
    return data


def require_local(path: Path) -> None:
    """Raises `UserError` for a URL such as `gs://bucket/run`, which `Path` takes for a folder."""
    if path.parts and re.fullmatch(r"[A-Za-z][\w+.-]+:", path.parts[0]) and not path.exists():
        raise UserError(
            f"{path.parts[0]}//{'/'.join(path.parts[1:])} is not on this machine's disks; "
            "mount the bucket or server, and give the path of the mounted folder"
        )


def require_new(file: Path, *suffixes: str) -> None:
    """Raises `UserError` if an output `file` already exists, or has none of the `suffixes`."""
    require_local(file)
    if file.suffix.lower() not in suffixes:
        raise UserError(f"cannot write to {file}; give a name that ends in {' or '.join(suffixes)}")
    if file.exists():
        raise UserError(f"{file} already exists; choose another name, or remove it")


@contextlib.contextmanager
def writing_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and renames it to `path` if the block succeeds."""
    require_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
