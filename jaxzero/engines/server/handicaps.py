"""Where Black's handicap stones go, as actions on a Go board."""

import numpy as np


def most_fixed_stones(size: int) -> int:
    """Returns the largest fixed handicap that GTP defines on a board of this size."""
    if size < 7:
        return 0
    return 9 if size % 2 and size > 7 else 4


def fixed_handicap(size: int, count: int) -> list[int]:
    """Returns the points of GTP's fixed handicap of up to `most_fixed_stones(size)` stones."""
    near = 3 if size >= 13 else 2
    far, middle = size - 1 - near, size // 2
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    has_centre = count > 4 and count % 2 == 1
    points = [*corners, *sides][: count - has_centre] + [(middle, middle)] * has_centre
    return [row * size + column for row, column in points]


def free_handicap(size: int, count: int) -> list[int]:
    """Returns the fixed handicap, and then each point that is farthest from stones and edges."""
    stones = fixed_handicap(size, min(count, most_fixed_stones(size)))
    points = np.indices((size, size)).reshape(2, -1).T
    room = 1.5 * np.minimum(points + 1, size - points).min(axis=1)
    for index in range(count):
        if index == len(stones):
            stones.append(int(room.argmax()))
        room = np.minimum(room, np.linalg.norm(points - points[stones[index]], axis=1))
    return stones
