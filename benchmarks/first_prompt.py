"""Times `make play` in fresh copies of the project, from no environment to the first prompt.

    python benchmarks/first_prompt.py 1c2dced HEAD

Each copy starts with empty caches for pip, uv and compiled programs.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import tyro

CHECKOUT = Path(__file__).parents[1]


def measure(revision: str, folder: Path) -> str:
    """Unpacks a revision in `folder`, and returns the time taken and the size installed."""
    archive = subprocess.check_output(["git", "archive", revision], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    start = time.monotonic()
    # With no input, the game leaves at its first prompt.
    played = subprocess.run(
        ["make", "play"], input=b"", cwd=folder, env=environment, capture_output=True, check=True
    )
    seconds = time.monotonic() - start
    if b"Type a move" not in played.stdout:
        raise RuntimeError(f"{revision} showed no prompt: {played.stderr.decode()}")
    size = sum(file.lstat().st_size for file in (folder / ".venv").rglob("*"))
    return f"{seconds:.0f} s, {size / 1e9:.2f} GB installed"


def main(revisions: list[str], /) -> None:
    """Prints the time to the first prompt and the size of the environment, for each revision.

    Args:
        revisions: names that git has for the code to time.
    """
    for revision in revisions:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{revision}: {measure(revision, Path(scratch))}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
