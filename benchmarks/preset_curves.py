"""Trains presets, and saves the learning curves that the docs show for them."""

import io
import subprocess
import sys
from pathlib import Path

import tyro
from PIL import Image

from benchmarks.loading import load_run


def main(
    presets: list[str], /, runs: Path = Path("runs/presets"), out: Path = Path("docs/curves")
) -> None:
    """Trains each preset, and saves its curves as a small picture.

    Args:
        presets: the names of the presets.
        runs: the folder for the runs. A run that is already there is resumed, not restarted.
        out: where to put PRESET.png.
    """
    out.mkdir(parents=True, exist_ok=True)
    for preset in presets:
        # A process each, since the number of devices is fixed once JAX has started.
        verb = ["resume"] if (runs / preset).exists() else ["train", preset, "--out"]
        subprocess.run([sys.executable, "-m", "jaxzero", *verb, runs / preset], check=True)
        figure = load_run(runs / preset).plot()
        figure.suptitle(preset)
        figure.savefig(picture := io.BytesIO(), dpi=80)
        Image.open(picture).convert("RGB").quantize(48).save(out / f"{preset}.png", optimize=True)


if __name__ == "__main__":
    tyro.cli(main)
