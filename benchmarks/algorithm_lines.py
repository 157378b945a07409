"""Counts the lines in the built-in algorithms' own folders, here and at an earlier revision.

    python benchmarks/algorithm_lines.py 1c2dced

Docstrings never count. Nor do the presets, networks and agent that once lay in other packages.
`ModelView`, which once lay in MuZero's folder, counts as if it still did.
"""

import ast
import subprocess
from pathlib import Path

import tyro

CHECKOUT = Path(__file__).parents[1]
FOLDERS = [f"jaxzero/algorithms/{name}" for name in ("alphazero", "muzero", "dqn", "deep_cfr")]
MOVED_IN = {"presets.py", "networks.py", "torsos.py", "agent.py"}


def main(revision: tyro.conf.Positional[str]) -> None:
    """Prints both counts, with blank lines and without.

    Args:
        revision: any name that git has for the earlier code.
    """
    names = git("ls-tree", "-r", "--name-only", revision, *FOLDERS).split()
    earlier = [git("show", f"{revision}:{name}") for name in names]
    files = [file for folder in FOLDERS for file in (CHECKOUT / folder).glob("*.py")]
    present = [file.read_text("utf-8") for file in files if file.name not in MOVED_IN]
    drawing = (CHECKOUT / "jaxzero/viz/model.py").read_text("utf-8")
    [view] = [node for node in ast.parse(drawing).body if getattr(node, "name", "") == "ModelView"]
    present.append(f"@dataclasses.dataclass\n{ast.get_source_segment(drawing, view)}")
    before, now = ([line for text in side for line in code(text)] for side in (earlier, present))
    for kind, count in {"all": len, "not blank": lambda lines: sum(map(bool, lines))}.items():
        fewer = 1 - count(now) / count(before)
        print(f"{kind}: {count(now):,} lines against {count(before):,}, {fewer:.1%} fewer")


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT, encoding="utf-8")


def code(source: str) -> list[str]:
    """Returns the lines of `source` that are not part of a docstring."""
    prose = {
        number
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    return [line for number, line in enumerate(source.splitlines(), 1) if number not in prose]


if __name__ == "__main__":
    tyro.cli(main)
