"""Writes all 4,520 unfinished tic-tac-toe positions, solved, for `jaxzero eval --positions`.

It uses OpenSpiel's rules (`pip install open-spiel`), and nothing of jaxzero's.
"""

import functools

import pyspiel


@functools.cache
def solved_tic_tac_toe() -> dict[str, str]:
    """For each unfinished position: one way there, and each cell's result."""
    lines: dict[str, str] = {}
    values: dict[str, int] = {}

    def value(state: pyspiel.State) -> int:
        """For the player who has just moved."""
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


if __name__ == "__main__":
    for moves, results in solved_tic_tac_toe().items():
        print(moves or "-", results, sep="\t")
