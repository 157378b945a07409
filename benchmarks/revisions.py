"""Imports the jaxzero of an earlier git revision beside this checkout's, in one process.

The scripts that compare two revisions share this module. It is not a script itself.
"""

import contextlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jaxzero

CHECKOUT = Path(__file__).resolve().parents[1]
EARLIER = "jaxzero_earlier"


@contextlib.contextmanager
def importable_revision(revision: str) -> Iterator[str]:
    """Makes the package of a git revision importable under another name, and yields that name."""
    if (installed := Path(jaxzero.__file__).resolve().parents[1]) != CHECKOUT:
        raise SystemExit(f"jaxzero is imported from {installed}; set PYTHONPATH={CHECKOUT}")
    with tempfile.TemporaryDirectory() as folder:
        unpack(revision, Path(folder, EARLIER))
        for file in Path(folder).rglob("*.py"):
            file.write_text(with_earlier_imports(file), encoding="utf-8")
        sys.path.append(folder)
        try:
            yield EARLIER
        finally:
            sys.path.remove(folder)
            for name in [name for name in sys.modules if name.partition(".")[0] == EARLIER]:
                del sys.modules[name]


def unpack(revision: str, package: Path) -> None:
    """Writes the package of a git revision, unchanged, to the folder `package`."""
    command = ["git", "archive", f"{revision}:jaxzero"]
    archive = subprocess.run(command, cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"git has no jaxzero at {revision!r}; name a revision from `git log`")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(package, filter="data")


def with_earlier_imports(file: Path) -> str:
    """Returns the text of a Python file, changed to import the earlier revision for jaxzero."""
    return re.sub(r"\b(from|import) jaxzero\b", rf"\1 {EARLIER}", file.read_text(encoding="utf-8"))
