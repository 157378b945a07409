"""A run's weights alone: its snapshots, and those in its last checkpoint."""

from pathlib import Path
from typing import Any

import safetensors
import safetensors.flax
import safetensors.numpy

from jaxzero.config.errors import UserError, unknown
from jaxzero.training.checkpoints import Checkpoint, Checkpoints
from jaxzero.training.folder import RunFolder, drafting
from jaxzero.training.tables import fitted, flattened


def split_snapshot(name: str | Path) -> tuple[Path, int | None]:
    """`DIR@ITERATION` as the two. A folder that really has such a name is just that folder."""
    folder, at, iteration = str(name).rpartition("@")
    if at and iteration.isdecimal() and len(iteration) < 20 and not Path(name).exists():
        return Path(folder), int(iteration)
    return Path(name), None


def snapshots(folder: RunFolder) -> dict[int, Path]:
    files = folder.snapshots.glob("*.safetensors")
    return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))


def snapshot_file(folder: RunFolder, iteration: int) -> Path:
    if not (files := snapshots(folder)):
        raise UserError(f"{folder.path} has no snapshots; train with --snapshot-every N for some")
    if iteration not in files:
        raise unknown(f"snapshot of {folder.path}", str(iteration), map(str, files))
    return files[iteration]


def save_snapshot(folder: RunFolder, iteration: int, params: Any) -> None:
    folder.snapshots.mkdir(exist_ok=True)
    with drafting(folder.snapshots / f"{iteration}.safetensors") as draft:
        draft.write_bytes(safetensors.numpy.save(dict(flattened(params))))


def read_weights(folder: RunFolder, snapshot: int | None, like: Any) -> Any:
    """The weights that play, as the pytree `like`. It needs none of the run's code."""
    if snapshot is None:
        checkpoint = last_checkpoint(folder, "shared")
        named = ((name.partition("/"), x) for name, x in checkpoint.tables["shared"].items())
        table = {name: array for (part, _, name), array in named if part == "params"}
        return fitted(table, like, checkpoint.path)
    file = snapshot_file(folder, snapshot)
    try:
        return fitted(safetensors.flax.load_file(file), like, file)  # type: ignore[arg-type]
    except safetensors.SafetensorError as error:
        raise UserError(f"{file} is damaged ({error}); choose another snapshot") from None


def last_checkpoint(folder: RunFolder, *parts: str) -> Checkpoint:
    if (checkpoint := Checkpoints(folder.checkpoints).newest(parts)) is None:
        raise UserError(
            f"{folder.path} has no checkpoint yet; wait for one, or run: {folder.resume_command}"
        )
    return checkpoint
