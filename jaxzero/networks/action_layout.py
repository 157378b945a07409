"""Says which cell of a board each action belongs to, and finds that out from sample positions.

A layout is written as the digits of an action's number, from the most significant. With
`"row,column,kind"`, the action is `(row * columns + column) * kinds + kind`, where a cell has
`kinds = num_actions // cells` actions. `-row` and `-column` count from the far side. Any actions
that are left over, such as a pass, come last, or first if the layout begins with `other`.
"""

import itertools
import re

import numpy as np

DIGITS = ("row", "column", "kind")
MOST_COMPARED = 256
"""The most actions whose legality is compared with the board."""
CLEAR_EVIDENCE = 1.5
"""An action's own cell must explain its legality this many times better than the average cell."""


def is_layout(text: str) -> bool:
    """Returns whether `text` is a layout, such as `"row,column,kind"`."""
    digits = re.sub(r"-(?=row|column)", "", text.removeprefix("other,"))
    return sorted(digits.split(",")) == sorted(DIGITS)


def actions_by_cell(layout: str, rows: int, columns: int, num_actions: int) -> np.ndarray:
    """Returns the actions of each cell, as int `[rows, columns, kinds]`."""
    kinds, others = divmod(num_actions, rows * columns)
    words = layout.removeprefix("other,").split(",")
    digits = [word.removeprefix("-") for word in words]
    sizes = dict(zip(DIGITS, (rows, columns, kinds), strict=True))
    actions = np.arange(num_actions - others).reshape([sizes[digit] for digit in digits])
    actions = actions[tuple(slice(None, None, -1 if "-" in word else 1) for word in words)]
    first = others if layout.startswith("other,") else 0
    return first + actions.transpose([digits.index(digit) for digit in DIGITS])


def find_layout(boards: np.ndarray, legal: np.ndarray) -> str | None:
    """Returns the layout under which each action's legality depends most on its own cell.

    A stone may go only on an empty cell, and a piece moves only from where it stands. So over
    many positions, an action's legality varies with what is on its cell more than with any other.

    Args:
        boards: Sample positions, `[N, rows, columns, planes]`.
        legal: Their legal actions, bool `[N, num_actions]`.

    Returns:
        The layout, or `None` if the positions give no clear evidence for any.
    """
    count, rows, columns, _ = boards.shape
    varying = np.flatnonzero(legal.any(axis=0) & ~legal.all(axis=0))
    if legal.shape[1] < rows * columns or not len(varying):
        return None
    compared = np.random.default_rng(0).permutation(varying)[:MOST_COMPARED]
    numbers = boards.reshape(count, -1).astype(np.float32)
    numbers = (numbers - numbers.mean(axis=0)) / (numbers.std(axis=0) + 1e-6)
    covariance = legal[:, compared].T.astype(np.float32) @ numbers / count
    evidence = np.square(covariance).reshape(len(compared), rows * columns, -1).max(axis=2)

    def evidence_for(layout: str) -> float:
        actions = actions_by_cell(layout, rows, columns, legal.shape[1]).reshape(rows * columns, -1)
        cells = np.full(legal.shape[1], -1)
        cells[actions] = np.arange(rows * columns)[:, None]
        own = evidence[np.arange(len(compared)), cells[compared]]
        return float(np.mean(own * (cells[compared] >= 0)))

    best = max(_all_layouts(), key=evidence_for)
    return best if evidence_for(best) > CLEAR_EVIDENCE * evidence.mean() else None


def _all_layouts() -> list[str]:
    """Returns every layout, the most usual first."""
    return [
        start + ",".join(digits)
        for start, row, column in itertools.product(("", "other,"), *_EITHER_WAY)
        for digits in itertools.permutations((row, column, "kind"))
    ]


_EITHER_WAY = ("row", "-row"), ("column", "-column")
