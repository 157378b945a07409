"""Trains presets, and saves the learning curves that the docs show for them."""

import io
import subprocess
import sys
from pathlib import Path

import tyro
from PIL import Image

import jaxzero as jz
from benchmarks.loading import load_run

RESULTS = ("nash_conv", "return/", "score/", "entropy")
"""How the names of the metrics begin that are drawn for several seeds."""


def main(
    presets: list[str],
    /,
    runs: Path = Path("runs/presets"),
    out: Path = Path("docs/curves"),
    seeds: int = 1,
) -> None:
    """Trains each preset, and saves its curves as a small picture.

    Args:
        presets: the names of the presets.
        runs: the folder for the runs. A run that is already there is resumed, not restarted.
        out: where to put PRESET.png.
        seeds: the number of seeds, which train one after the other. Several are drawn as their
            mean, with a 95% interval.
    """
    out.mkdir(parents=True, exist_ok=True)
    for preset in presets:
        trained = [finished_run(preset, seed, runs) for seed in range(seeds)]
        if seeds == 1:
            figure = trained[0].plot()
        else:
            curves = jz.curves(trained)
            results = [name for name in curves if name.startswith(RESULTS)]
            figure = curves.plot(metrics=results, against="env_steps")
        figure.suptitle(preset)
        figure.savefig(picture := io.BytesIO(), dpi=80)
        Image.open(picture).convert("RGB").quantize(48).save(out / f"{preset}.png", optimize=True)


def finished_run(preset: str, seed: int, runs: Path) -> jz.Run:
    """Trains in a new process, since the number of devices is fixed once JAX has started."""
    folder = runs / (f"{preset}-{seed}" if seed else preset)
    verb = ["resume"] if folder.exists() else ["train", preset, "--seed", str(seed), "--out"]
    subprocess.run([sys.executable, "-m", "jaxzero", *verb, folder], check=True)
    return load_run(folder)


if __name__ == "__main__":
    tyro.cli(main)
