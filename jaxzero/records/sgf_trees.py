"""The trees and properties of Smart Game Format (SGF) files, whose grammar is sgfmill's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import webencodings
from sgfmill import sgf_grammar

from jaxzero._utils.files import read_bytes
from jaxzero.errors import UserError

MAX_SGF_BYTES = 8 * 2**20
CHARSET = re.compile(rb"(?<![A-Z])CA\s*\[([\w .:-]{1,40})\]")
KEPT_BYTES = "surrogateescape"
"""Bytes that are not valid in the file's encoding pass through, and are written back."""

Tree: TypeAlias = sgf_grammar.Coarse_game_tree
Node = dict[str, list[bytes]]
"""The raw values of each of a node's properties, in UTF-8."""


def read_trees(path: Path) -> list[Tree]:
    """Returns a tree for each game in a file, which is UTF-8 unless it names another encoding."""
    data = read_bytes(path, MAX_SGF_BYTES)
    named = CHARSET.search(data)
    encoding = named and webencodings.lookup(named[1].decode())
    try:
        # Decoding comes first, since in Shift JIS or GBK a character's second byte may be a `]`.
        text, _ = webencodings.decode(data, encoding or "utf-8", KEPT_BYTES)
        trees: list[Tree] = sgf_grammar.parse_sgf_collection(text.encode("utf-8", KEPT_BYTES))
    except ValueError as error:
        cause = re.sub(r"error parsing game (\d+)", lambda x: f"game {int(x[1]) + 1}", str(error))
        raise UserError(f"{path} is not valid SGF ({cause}); check its brackets") from None
    for tree in trees if encoding else ():
        set_text(tree.sequence[0], "CA", "UTF-8")
    return trees


def main_line(tree: Tree) -> Iterator[Node]:
    """Yields a game's nodes, following the first variation wherever there are several."""
    yield from sgf_grammar.main_sequence_iter(tree)


def copy_main_line(tree: Tree) -> Tree:
    """Returns a tree whose main line is a copy, and whose other variations are shared."""
    copy = branch = Tree()
    while True:  # Some servers nest every move, which is too deep for recursion.
        branch.sequence = [dict(node) for node in tree.sequence]
        if not tree.children:
            return copy
        branch.children = [Tree(), *tree.children[1:]]
        tree, branch = tree.children[0], branch.children[0]


def encode_tree(tree: Tree) -> bytes:
    """Returns the SGF of one game."""
    return bytes(sgf_grammar.serialise_game_tree(tree))


def texts(node: Node, name: str) -> list[str]:
    """Returns each value of a property, with no escapes and no spaces at its ends."""
    unescape = sgf_grammar.text_value if name in ("C", "GC") else sgf_grammar.simpletext_value
    return [unescape(value).decode("utf-8", "replace").strip() for value in node.get(name, ())]


def text(node: Node, name: str) -> str:
    """Returns the value of a property, or an empty string if the node lacks it."""
    return "\n".join(texts(node, name))


def set_text(node: Node, name: str, value: str) -> None:
    """Gives a node a property, or removes the property if `value` is empty."""
    node.pop(name, None)
    add_text(node, name, value)


def add_text(node: Node, name: str, value: str) -> None:
    """Adds `value`, if it is not empty, to a property. It goes on a new line after any text."""
    if value:
        added = sgf_grammar.escape_text(value.encode("utf-8", "replace"))
        node[name] = [b"\n".join([*filter(None, node.get(name, ())), added])]
