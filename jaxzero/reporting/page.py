"""`report`: from run folders to the page. `page.js` draws its curves and steps its games."""

import base64
import gzip
import json
from pathlib import Path
from typing import Annotated, Any

import jinja2

from jaxzero._utils.files import require_new, writing_atomically
from jaxzero.config.base import Bounds, Whole, checked
from jaxzero.envs.base import Env
from jaxzero.games.registry import given_env
from jaxzero.reporting.games import show_games
from jaxzero.reporting.groups import read_groups, settings_table
from jaxzero.runs.curves import Runs, folder_of, listed
from jaxzero.runs.run import Run
from jaxzero.search.config import Simulations

GameCount = Annotated[int, Bounds(0, 10, "a whole number from 0 to 10")]
HEADING = b"<!doctype html>\n<!-- A jaxzero report -->"
"""How `page.html` begins."""


def report(
    runs: Runs,
    out: str | Path,
    *,
    games: int = 2,
    simulations: int | None = None,
    env: str | Env | None = None,
    seed: int = 0,
) -> Path:
    """Writes one self-contained page that compares `runs`: `Run`s, folders, or folders of seeds.

    Args:
        out: ends in `.html`. It may replace an earlier report, and no other file.
        games: to step through, for each run or group of seeds.
        simulations: in those games; by default each agent's own.
        env: your own game, to show games of the runs that play it.
    """
    if not _is_report(out := Path(out)):
        require_new(out, ".html", ".htm")
    count, seed, given = (
        checked("games", games, GameCount),
        checked("seed", seed, Whole),
        listed(runs),
    )
    checked("simulations", simulations or None, Simulations | None)
    opened = [run for run in given if isinstance(run, Run)]
    groups = read_groups(list(map(folder_of, given)))
    game = given_env(env)
    shown = show_games(groups, opened, game, count=count, simulations=simulations, seed=seed)
    data = [
        {"name": group.name, "curves": group.curves()} | own._asdict()
        for group, own in zip(groups, shown, strict=True)
    ]
    phases, settings = [group.phases() for group in groups], settings_table(groups)
    page = _template().render(
        groups=groups,
        phases=phases,
        phase_names=list(dict.fromkeys(name for each in phases for name in each)),
        differences={name: row for name, row in settings.items() if len(set(row)) > 1},
        common={name: row[0] for name, row in settings.items() if len(set(row)) == 1},
        has_games=count > 0,
        data=base64.b64encode(gzip.compress(json.dumps(data).encode(), 6, mtime=0)).decode(),
    )
    with writing_atomically(out) as draft:
        draft.write_bytes(page.encode(errors="replace"))
    return out


def _is_report(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(len(HEADING)) == HEADING


def _template() -> Any:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"duration": _duration, "whole": "{:,.0f}".format}
    return templates.get_template("page.html")


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:,.1f} min"
