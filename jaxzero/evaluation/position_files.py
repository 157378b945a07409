"""Finds the moves in a text or CSV file, among its titles, headings, comments and notes.

A line that could be read in two ways is refused. A column headed `moves` removes any ambiguity.
"""

import collections
import csv
import dataclasses
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxzero._utils.files import read_text
from jaxzero.errors import UserError

MAX_LINES = 4_000_000
MAX_LINE_LENGTH = 100_000
MAX_HEADING_LINES = 10

QUOTED_CELL = r'(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])'
LINE = re.compile(rf'(?: *#[^\n]*|(?:{QUOTED_CELL}|[^\n"]++|")*+)(?:\n|\Z)')
"""Matches one line, or several if a quoted cell contains line breaks."""
# A no-break space before a digit is a spreadsheet's thousands mark, and must not end the moves.
FIRST_WORD = re.compile(
    r"""[^\S\t]*("[^"]*"|'[^']*'|(?:[^\s,;|]|[\xa0\u202f]\d)*)(.*)""", re.DOTALL
)
LATER_WORD = re.compile(r"""[^\s,;|"']+""")
COMMENT = re.compile(r"""\s*["']?#(?!N/A|[A-Z/0]+[!?])""")
"""Matches the start of a comment, but not a spreadsheet's error value such as `#N/A`."""
HEADING_WORD = re.compile(
    r"\b(moves?|pos|positions?|seq|sequences?|openings?|puzzles?|history|board|^sep=?)\b",
    re.IGNORECASE,
)
TITLE_WORD = re.compile(r"\b(positions|puzzles|openings|games|problems)\b", re.IGNORECASE)
"""Matches a word that may follow the number in a title, as in `12 hard positions`."""
PLAIN_WORD = re.compile(r"(?![wdlxWDLX]+$)\W*[^\W\d][^\d/]+")
"""Matches a word of prose, but not a number, `n/a` or a solved position's results."""
RESULTS = re.compile(r" *[wdlx]+\b", re.IGNORECASE)
COLUMN_NAMES = ("moves", "position", "positions", "sequence")
"""The headings that the column of moves may have, in order of preference."""
SEPARATORS = "\t;,|"


class Position(NamedTuple):
    """A position, written as the moves that lead to it from the start of the game."""

    moves: str
    """The actions' names, run together (`4453`) or, if any name is longer, joined by `-` (`20-19`).

    Each outcome of chance is written among them, at the point where it was drawn (`r4r5h`).
    """
    columns: tuple[str, ...] = ()
    """The words that followed the moves on their line."""
    place: str = ""
    """The file and line that it came from, as a prefix for error messages."""


@dataclasses.dataclass(frozen=True)
class Notation:
    """The names that a game's moves are written with."""

    names: Collection[str]

    def split(self, moves: str) -> Sequence[str]:
        """Splits `moves` into names, without checking that the game has such moves."""
        if moves in ("", "-"):
            return ()
        run_together = "-" not in moves and all(len(name) == 1 for name in self.names)
        return moves if run_together else moves.split("-")

    def count(self, text: str) -> int:
        """Returns how many moves `text` holds, or 0 if it holds anything other than moves."""
        written = self.split(text)
        return len(written) if all(name in self.names for name in written) else 0


class Line(NamedTuple):
    """A line of the file, with its place as a prefix for error messages."""

    text: str
    place: str

    def words(self) -> list[str]:
        """Splits the line at spaces and separators. An empty first cell gives an empty word."""
        [(first, rest), *_] = FIRST_WORD.findall(self.text)
        return [first.strip("\"' "), *LATER_WORD.findall(rest)]

    def cells(self, separator: str) -> list[str]:
        """Splits the line as a row of a CSV file with this `separator`, which may be a space."""
        text = self.text.strip() if separator == " " else self.text
        try:
            [row] = csv.reader([text], delimiter=separator, skipinitialspace=True)
        except csv.Error:
            raise UserError(
                f"{self.place}its quotes do not match its columns; put quotes around whole cells"
            ) from None
        return [cell.strip().strip("'") for cell in row]


class Header(NamedTuple):
    """The line that names the columns of the file."""

    separator: str
    headings: list[str]
    column: int
    """The index of the column that holds the moves."""


def parse_position_file(path: Path, notation: Notation) -> list[Position]:
    """Returns the positions in a file, without checking that their moves exist or are legal."""
    lines = list(_read_lines(path))
    header, start = _find_header(lines, notation)
    while header is None and start < len(lines) and _is_title(lines, start, notation):
        start += 1
    rows = [(line, *_split_row(line, header)) for line in lines[start:]]
    rows = [(line, cells, column) for line, cells, column in rows if _is_data(line, cells, column)]
    # A row that has just the header's columns leaves no doubt about which of them is `moves`.
    width = 0
    if header and header.headings[header.column] == "moves" and header.separator != " ":
        width = max(place for place, heading in enumerate(header.headings, 1) if heading)
    _require_one_reading([row for row in rows if len(row[1]) > width], notation)
    return [
        Position(
            cells[column], tuple(LATER_WORD.findall(" ".join(cells[column + 1 :]))), line.place
        )
        for line, cells, column in rows
    ]


def _read_lines(path: Path) -> Iterator[Line]:
    """Yields the lines of the file that hold anything other than separators."""
    text, number = read_text(path), 1
    if text.count("\n") > MAX_LINES:
        raise UserError(
            f"{path} is over the limit of {MAX_LINES:,} lines; split it into smaller files"
        )
    for match in LINE.finditer(text):
        line = Line(match[0].removesuffix("\n"), f"{path}, line {number}: ")
        if len(line.text) > MAX_LINE_LENGTH:
            raise UserError(
                f"{line.place}it is over the limit of {MAX_LINE_LENGTH:,} characters; "
                "write one position on each line"
            )
        if LATER_WORD.search(line.text) or line.text.strip() == '""':
            yield line
        number += match[0].count("\n")


def _find_header(lines: Sequence[Line], notation: Notation) -> tuple[Header | None, int]:
    """Returns the header, or `None` if there is none, and the index of the line after it."""
    for index, line in enumerate(lines[:MAX_HEADING_LINES]):
        if notation.count(line.words()[0]) and not _begins_with_prose(line):
            break
        for name in COLUMN_NAMES:
            for separator in SEPARATORS + " " * (name == "moves"):
                if separator in line.text and name in line.text.lower():
                    headings = [cell.lower() for cell in line.cells(separator)]
                    header = Header(separator, headings, [*headings, name].index(name))
                    if name in headings and _is_header(header, line, lines[index + 1 :], notation):
                        return header, index + 1
    return None, 0


def _is_header(header: Header, line: Line, below: Sequence[Line], notation: Notation) -> bool:
    """Returns whether `line` is a header, and not a comment or title that has the same word."""
    if header.separator != " ":
        return not COMMENT.match(line.text) or header.headings[0] == "#"
    if not header.column or COMMENT.match(line.text):
        return False
    rows = (each.cells(" ") for each in below[:MAX_HEADING_LINES])
    return any(notation.count("".join(row[header.column : header.column + 1])) for row in rows)


def _first_cell(line: Line) -> str:
    return re.split(f"[{SEPARATORS}]", line.text.strip('"'))[0]


def _begins_with_prose(line: Line) -> bool:
    """Returns whether the line's first cell continues with words, as `4 in a row` does."""
    return any(map(PLAIN_WORD.fullmatch, _first_cell(line).split()[1:]))


def _is_title(lines: Sequence[Line], index: int, notation: Notation) -> bool:
    """Returns whether a line above all the positions is a title, and warns if that is a guess."""
    line = lines[index]
    first, *rest = line.words()
    if COMMENT.match(line.text):
        return True
    in_any_case = Notation({name.lower() for name in notation.names})
    if notation.count(first):
        is_title = _is_title_with_number(line, lines[index + 1 : index + 1 + MAX_HEADING_LINES])
    elif first == "-" or in_any_case.count(first.lower()):
        is_title = False
    elif HEADING_WORD.search(_first_cell(line)):
        if PLAIN_WORD.fullmatch(first):
            return True
        is_title = True
    else:
        is_title = bool(PLAIN_WORD.fullmatch(first)) and any(map(PLAIN_WORD.fullmatch, rest))
    if is_title:
        logging.getLogger("jaxzero").warning("warning: %sit is skipped as a heading", line.place)
    return is_title


def _is_title_with_number(line: Line, later: Sequence[Line]) -> bool:
    """Tells a title such as `4 in a row: hard positions` from a position such as `4453 a trap`.

    Raises:
        UserError: If the line could be either.
    """
    if not _begins_with_prose(line):
        return False
    words = _first_cell(line).split()
    is_short_number = len(words[0]) <= 3
    has_title_word = any(map(TITLE_WORD.search, words))
    rows_have_notes = any(map(_begins_with_prose, later))
    if is_short_number and has_title_word and not rows_have_notes:
        return True
    if is_short_number and not has_title_word and len(words) < 3:
        return False
    if not is_short_number and (rows_have_notes or not has_title_word):
        return False
    raise UserError(
        f"{line.place}it may be a title or a position; begin a title with #, "
        "or put a comma or a tab between the moves and their note"
    )


def _split_row(line: Line, header: Header | None) -> tuple[list[str], int]:
    """Returns a row's cells, and the index of the cell that holds its moves."""
    if header is None:
        return line.words(), 0
    return line.cells(header.separator), header.column


def _is_data(line: Line, cells: Sequence[str], column: int) -> bool:
    """Returns `False` for a comment, and raises `UserError` for a row that lacks its moves."""
    if COMMENT.match(line.text) and (column == 0 or len(cells) <= column or cells[0][1:2] == " "):
        return False
    # The start of the game may be left out before a solved position's results.
    may_be_empty = line.text.strip() == '""' or RESULTS.match(" ".join(cells[column + 1 :]))
    if len(cells) <= column or not (cells[column] or may_be_empty):
        name = f"column {column + 1}" if column else "the first column"
        raise UserError(f"{line.place}{name} is empty; put the moves there, or - for none")
    return True


def _require_one_reading(rows: Sequence[tuple[Line, list[str], int]], notation: Notation) -> None:
    """Raises `UserError` if a row's moves may be split over cells, or may be in another column.

    A short position that is followed by a score looks the same as split moves. Such a row is
    accepted if most of the rows with as many cells are unambiguous.
    """

    def find_other_moves(cells: list[str], column: int) -> str | None:
        own = notation.count(cells[column])
        for index, cell in enumerate(cells if own else ()):
            if index != column and notation.count(cell) >= own + (index != column + 1):
                return cell
        return None

    alternatives = [find_other_moves(cells, column) for _, cells, column in rows]
    counts = collections.Counter(
        (len(cells), other is None) for (_, cells, _), other in zip(rows, alternatives, strict=True)
    )
    for (line, cells, column), other in zip(rows, alternatives, strict=True):
        if other is not None and counts[len(cells), True] <= counts[len(cells), False]:
            raise UserError(
                f"{line.place}both {cells[column][:20]!r} and {other[:20]!r} could be its moves; "
                "join a position's moves, as in 4453 or b2-c3, and head their column `moves`"
            )
