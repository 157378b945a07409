"""Keeps compiled programs between processes, in a cache that repairs its damaged entries."""

import contextlib
import glob
import os
import re
import warnings
from pathlib import Path
from typing import TextIO

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

SETTINGS = {
    "jax_compilation_cache_max_size": (-1, 2**30),
    "jax_persistent_cache_min_compile_time_secs": (1.0, 0.1),
}
"""For each of JAX's settings, its default and the value that jaxzero uses instead."""
UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([^'/]+)'")


def use_compilation_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has been given another.

    Any of JAX's cache settings that the user has changed stays as it is.

    Several hosts get no cache. Only the first would write to it, so on a resume it would skip the
    autotuning that GPUs share, and the others would wait for it.
    """
    values = jax.config.values
    if jax.distributed.is_initialized() or values["jax_compilation_cache_dir"] is not None:
        return
    folder = Path(platformdirs.user_cache_dir("jaxzero"))
    compilation_cache.set_cache_dir(str(folder))
    for name, (default, ours) in SETTINGS.items():
        if values[name] == default and name.upper() not in os.environ:
            jax.config.update(name, ours)
    compilation_cache.reset_cache()
    _restore_access_times(folder)
    _drop_unreadable_entries(folder)


def _restore_access_times(folder: Path) -> None:
    """Creates any missing access-time file, because JAX adds no entries while one is missing.

    JAX writes an entry and then its access time, so a kill between the two loses the second.
    """
    with contextlib.suppress(OSError):
        names = {file.name for file in folder.iterdir()}
        for name in names:
            if (
                name.endswith("-cache")
                and (time := name.removesuffix("cache") + "atime") not in names
            ):
                (folder / time).touch()


def _drop_unreadable_entries(folder: Path) -> None:
    """Deletes a half-written entry when JAX warns of it, so that JAX stores the program again.

    Otherwise JAX would warn at every start and never replace the entry. The warning is the only
    sign of the damage.
    """
    show = warnings.showwarning

    def drop_or_show(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        if program := UNREADABLE.match(str(message)):
            with contextlib.suppress(OSError):
                for entry in folder.glob(f"{glob.escape(program[1])}-*-cache"):
                    entry.unlink()
                return
        show(message, category, filename, lineno, file, line)

    warnings.showwarning = drop_or_show
    warnings.filterwarnings("always", UNREADABLE.pattern)
