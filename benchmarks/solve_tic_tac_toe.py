"""Writes all 4,520 unfinished tic-tac-toe positions, solved, for `jaxzero eval --positions`.

It uses OpenSpiel's rules (`pip install open-spiel`), and nothing of jaxzero's.
"""

import functools

import pyspiel
import tyro


@functools.cache
def solved_tic_tac_toe() -> dict[str, str]:
    """Returns each cell's result in every unfinished position, keyed by moves that lead there."""
    lines: dict[str, str] = {}
    values: dict[str, int] = {}

    def value(state: pyspiel.State) -> int:
        """Returns the value of `state` for the player who has just moved."""
        if state.is_terminal():
            return abs(int(state.returns()[0]))
        if str(state) not in values:
            results = {action: value(state.child(action)) for action in state.legal_actions()}
            moves = "".join(str(action + 1) for action in state.history())
            lines[moves] = "".join("DWL"[results[a]] if a in results else "x" for a in range(9))
            values[str(state)] = -max(results.values())
        return values[str(state)]

    value(pyspiel.load_game("tic_tac_toe").new_initial_state())
    return lines


def main() -> None:
    """Prints every unfinished tic-tac-toe position with its results, one on each line."""
    for moves, results in solved_tic_tac_toe().items():
        print(moves or "-", results, sep="\t")


if __name__ == "__main__":
    tyro.cli(main)
