"""The notebooks, in real kernels. `make examples` runs these, and `make test` does not."""

import json
import time
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbclient import NotebookClient

import jaxzero as jz
from tests.support import TINY, TINY_CFR, TINY_DQN, TINY_MUZERO, TINY_RUN

pytestmark = pytest.mark.examples

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SHORT = {"iterations": 2, "evaluation": {"every": 0}, "devices": 1}
KLENT = {"network": TINY["network"], "self_play": {"lanes": 8}, "batch": 64}
SMALL = {
    "1": {"MINUTES": None, "GAMES": 4, "SETTINGS": TINY | SHORT},
    "2": {"BUDGETS": [16]},
    "3": {"MINUTES": 1e-3, "GAMES": 2, "OPPONENT": "random", "SETTINGS": TINY},
    "4": {"ITERATIONS": 2, "SETTINGS": TINY},
    "5": {
        "GAMES": 4,
        "MUZERO": TINY_MUZERO | SHORT,
        "DQN": TINY_DQN | SHORT,
        "DEEP_CFR": TINY_CFR | SHORT,
    },
    "6": {"MINUTES": 1e-3, "GAMES": 4, "SETTINGS": KLENT},
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def pictures(notebook):
    return sum(any("image/" in kind for kind in each.get("data", ())) for each in outputs(notebook))


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_it_runs_at_a_small_size_and_draws_what_is_stored(file, tmp_path):
    stored, notebook = (nbformat.read(file, as_version=4) for _ in range(2))
    [sizes] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    sizes.source += f"\nglobals().update({SMALL[file.name[0]]})"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures(notebook) == pictures(stored) >= 2
    assert [each.text for each in outputs(stored) if each.get("name") == "stderr"] == []


def test_training_shows_a_live_curve_and_an_interrupt_leaves_a_usable_run(tmp_path):
    settings = TINY_RUN | {"iterations": 10**6, "checkpoint_every": None, "out": str(tmp_path)}
    with run_kernel() as kernel:
        request = kernel.execute(
            f"import jaxzero as jz; run = jz.train('tic-tac-toe', **{settings})"
        )
        deadline, curves = time.monotonic() + 200, set()
        while len(curves) < 2:
            message = kernel.get_iopub_msg(timeout=deadline - time.monotonic())
            if message["msg_type"] == "update_display_data":
                curves.add(message["content"]["data"]["image/png"])
        kernel.parent.interrupt_kernel()
        while (reply := kernel.get_shell_msg(timeout=60))["parent_header"]["msg_id"] != request:
            pass
        assert reply["content"]["status"] == "ok", json.dumps(reply["content"])
        check = "assert not run.finished and run.analyse('1425', 0).best in '36789'"
        assert kernel.execute_interactive(check, timeout=60)["content"]["status"] == "ok"
    run = jz.load(tmp_path)
    assert run.totals["iteration"] == len(run.metrics) > 1
