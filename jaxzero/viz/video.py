"""Turns grid observations into RGB pictures, and sequences of pictures into animated GIFs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from jaxzero._utils.files import writing_atomically

SMALLEST_SIDE = 240
PLANE_COLOURS = np.array(
    [(240, 200, 60), (220, 70, 60), (70, 140, 220), (90, 190, 110), (180, 110, 200), (240,) * 3],
    np.uint8,
)


def grid_picture(grid: np.ndarray) -> np.ndarray:
    """Converts a `grid`, `[H, W]` or `[H, W, planes]`, to an RGB picture, uint8 `[H, W, 3]`.

    A uint8 grid with one or three planes is already an image, and keeps its colours. In any other
    grid, each plane is given a colour of its own.
    """
    planes = np.atleast_3d(grid)
    if planes.dtype == np.uint8 and planes.shape[2] in (1, 3):
        return np.broadcast_to(planes, (*planes.shape[:2], 3))
    colours = PLANE_COLOURS[planes.argmax(axis=2) % len(PLANE_COLOURS)]
    return np.where(planes.max(axis=2, keepdims=True) > 0, colours, np.uint8(20))


def write_gif(file: Path, pictures: Iterable[np.ndarray]) -> None:
    """Writes a looping GIF. A short episode is shown slowly, and small pictures are enlarged."""
    first, *rest = map(_to_gif_frame, pictures)
    milliseconds = int(np.clip(4000 / (1 + len(rest)), 40, 500))
    with writing_atomically(file) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def enlargement(picture: np.ndarray) -> int:
    """Returns the whole factor that brings a small picture up to about `SMALLEST_SIDE` pixels."""
    return max(SMALLEST_SIDE // max(picture.shape[:2]), 1)


def _to_gif_frame(picture: np.ndarray) -> Image.Image:
    image, scale = Image.fromarray(picture), enlargement(picture)
    return image.quantize().resize((image.width * scale, image.height * scale))
