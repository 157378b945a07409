"""Counts the type annotations that hold `Any`, directly or through an alias.

    python benchmarks/any_share.py jaxzero

The three aliases for true pytrees do not count. Every other alias that holds `Any` does.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import tyro

PYTREE_ALIASES = {"PyTree", "Params", "Observation"}


def main(folder: tyro.conf.Positional[Path], show: bool = False) -> None:
    """Prints the share of the annotations under `folder` that hold `Any`.

    Args:
        folder: a package, or a folder within one.
        show: also print each such annotation, with its place.
    """
    modules = {file: ast.parse(file.read_bytes()) for file in sorted(folder.rglob("*.py"))}
    loose = names_holding_any(list(modules.values()))
    found = [(file, each) for file, module in modules.items() for each in annotations(module)]
    holding = [(file, each) for file, each in found if names_in(each) & loose]
    if show:
        for file, each in holding:
            print(f"{file}:{each.lineno}: {ast.unparse(each)}")
    print(f"{len(holding)} of {len(found)} annotations hold Any: {len(holding) / len(found):.1%}")


def annotations(module: ast.Module) -> Iterator[ast.expr]:
    """Yields the annotation of every argument, result, field and variable."""
    for node in ast.walk(module):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield annotation


def names_holding_any(modules: list[ast.Module]) -> set[str]:
    """Returns `Any` and the top-level aliases that hold it, however indirectly."""
    aliases: list[tuple[str, set[str]]] = []
    for node in (node for module in modules for node in module.body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name.isidentifier() and not name.isupper() and name not in PYTREE_ALIASES:
                aliases.append((name, names_in(node.value)))
    loose = {"Any"}
    while more := {name for name, used in aliases if used & loose} - loose:
        loose |= more
    return loose


def names_in(node: ast.expr) -> set[str]:
    return set(re.findall(r"\w+", ast.unparse(node)))


if __name__ == "__main__":
    tyro.cli(main)
