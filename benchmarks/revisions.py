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
        _unpack_renamed(revision, Path(folder))
        sys.path.append(folder)
        try:
            yield EARLIER
        finally:
            sys.path.remove(folder)
            for name in [name for name in sys.modules if name.partition(".")[0] == EARLIER]:
                del sys.modules[name]


def _unpack_renamed(revision: str, folder: Path) -> None:
    command = ["git", "archive", f"--prefix={EARLIER}/", f"{revision}:jaxzero"]
    archive = subprocess.run(command, cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"git has no jaxzero at {revision!r}; name a revision from `git log`")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for file in folder.rglob("*.py"):
        text = file.read_text(encoding="utf-8")
        file.write_text(re.sub(r"\b(from|import) jaxzero\b", rf"\1 {EARLIER}", text), "utf-8")
