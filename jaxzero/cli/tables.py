"""Tables for the terminal."""

import rich.console
import rich.table


def rounded(number: float, digits: int) -> str:
    """Returns `number` to so many significant `digits`, with an exponent only if it is extreme."""
    return format(float(f"{number:.{digits}g}"), ".10g")


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    """Prints a name and its figures on each row, or nothing if there are no rows."""
    table = rich.table.Table(box=None, pad_edge=False)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A log or a pipe has no edge to fold at.
    if rows:
        console.print(table)
