"""Pictures of grids, and animations of pictures."""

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
    """uint8 `[H, W, 3]`: a screen of bytes as it is, and otherwise a colour for each plane."""
    planes = np.atleast_3d(grid)
    if planes.dtype == np.uint8 and planes.shape[2] in (1, 3):
        return np.broadcast_to(planes, (*planes.shape[:2], 3))
    colours = PLANE_COLOURS[planes.argmax(axis=2) % len(PLANE_COLOURS)]
    return np.where(planes.max(axis=2, keepdims=True) > 0, colours, np.uint8(20))


def write_gif(file: Path, pictures: Iterable[np.ndarray]) -> None:
    """A short episode is shown slowly, and a small picture is enlarged."""
    first, *rest = map(_paletted, pictures)
    milliseconds = int(np.clip(4000 / (1 + len(rest)), 40, 500))
    with writing_atomically(file) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def enlargement(picture: np.ndarray) -> int:
    return max(SMALLEST_SIDE // max(picture.shape[:2]), 1)


def _paletted(picture: np.ndarray) -> Image.Image:
    image, scale = Image.fromarray(picture), enlargement(picture)
    return image.quantize().resize((image.width * scale, image.height * scale))
