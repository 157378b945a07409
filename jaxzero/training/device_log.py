"""Writes a run's `devices.jsonl`, which says what each part of the run was computed on."""

import json

import jax
from jax.sharding import Mesh

from jaxzero._utils.files import writing_atomically
from jaxzero._utils.hardware import device_name
from jaxzero.storage.folder import RunFolder


def mesh_name(mesh: Mesh) -> str:
    """Describes the devices of all hosts in a few words, such as `2 x cpu`."""
    return device_name(list(mesh.devices.flat))


def log_devices(folder: RunFolder, mesh: Mesh, iteration: int) -> None:
    """Adds a line for the part of the run that began on `mesh` after `iteration` iterations."""
    line = {
        "iteration": iteration,
        "device": mesh_name(mesh),
        "platform": mesh.local_devices[0].platform,
        "devices": mesh.size,
        "hosts": jax.process_count(),
    }
    earlier = folder.devices_file.read_bytes() if folder.devices_file.exists() else b""
    # The whole file is replaced, so that a kill cannot leave half of a line.
    with writing_atomically(folder.devices_file) as draft:
        draft.write_bytes(earlier + json.dumps(line).encode() + b"\n")
