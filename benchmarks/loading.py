"""Opens a run's folder for the scripts that need more than its weights."""

from pathlib import Path

import jaxzero as jz


def load_run(folder: Path) -> jz.Run:
    """Returns the run in `folder`, and exits if that is only an exported network."""
    if not isinstance(run := jz.load(folder), jz.Run):
        raise SystemExit(f"{folder} holds only weights; give the folder of a run")
    return run
