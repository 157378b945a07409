"""The experiments and the notebooks are for copying, so they use only jaxzero's public names."""

import ast
import json
from pathlib import Path

import pytest
from IPython.core.inputtransformer2 import TransformerManager

import jaxzero as jz

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted([*ROOT.glob("experiments/*.py"), *ROOT.glob("notebooks/*.ipynb")])


def python_source(file):
    """Returns a script's text, or a notebook's code cells with their magics turned into Python."""
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".py":
        return text
    cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return "\n".join(TransformerManager().transform_cell("".join(c["source"])) for c in cells)


def private_names(source):
    """Returns what `source` imports or reads from jaxzero beyond the names that it exports."""
    used = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                used += [alias.name for alias in names]
            case ast.ImportFrom(module=module, names=names):
                used += [f"{module}.{alias.name}" for alias in names]
            case ast.Attribute(value=ast.Name(id="jz" | "jaxzero"), attr=name):
                used.append(f"jaxzero.{name}")
    public = {f"jaxzero.{name}" for name in jz.__all__}
    return sorted({name for name in used if name.startswith("jaxzero.")} - public)


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_an_example_uses_only_public_names(file):
    assert private_names(python_source(file)) == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import jaxzero as jz; from jaxzero import load; jz.train", []),
        ("import jaxzero.viz.curves", ["jaxzero.viz.curves"]),
        ("from jaxzero import viz", ["jaxzero.viz"]),
        ("def f():\n  from jaxzero.viz import curves", ["jaxzero.viz.curves"]),
        ("import jaxzero as jz; jz.viz.curves", ["jaxzero.viz"]),
    ],
)
def test_the_scan_finds_each_way_to_reach_deeper(source, found):
    assert private_names(source) == found
