"""Writes the HTML report of some runs. `page.js` draws its curves and steps through its games."""

import base64
import gzip
import json
from pathlib import Path
from typing import Annotated

import jinja2

from jaxzero._utils.files import require_new, writing_atomically
from jaxzero.config.base import Bounds, Whole, checked
from jaxzero.envs.base import Env
from jaxzero.games.registry import given_env
from jaxzero.reporting.games import show_games
from jaxzero.reporting.groups import read_groups, settings_table
from jaxzero.runs.curves import Runs, folder_of, list_runs
from jaxzero.runs.run import Run
from jaxzero.runs.user_algorithms import GivenAlgorithms, resolve_algorithms
from jaxzero.search.config import Simulations

GameCount = Annotated[int, Bounds(0, 10, "a whole number from 0 to 10")]
HEADING = b"<!doctype html>\n<!-- A jaxzero report -->"
"""The first bytes of `page.html`, by which an earlier report is recognised."""


def report(
    runs: Runs,
    out: str | Path,
    *,
    games: int = 2,
    simulations: int | None = None,
    env: str | Env | None = None,
    seed: int = 0,
    algorithm: GivenAlgorithms | None = None,
) -> Path:
    """Writes one self-contained HTML page that compares runs.

    The page has their learning curves, their time per phase, the settings in which they differ, and
    games to step through. Runs that differ only in their seeds share one curve.

    Args:
        runs: A `Run`, a run's folder, or a folder of seeds or of a sweep; or a list of these.
        out: The page's `.html` file. It may replace an earlier report, but no other file.
        games: How many self-play games to show for each run or group of seeds, from 0 to 10.
        simulations: The search budget in those games. By default each agent has its own.
        env: Your own game, to show the games of the runs that play it.
        seed: The seed of the first game.
        algorithm: Your own algorithm as `load` takes it, or a list of several, to show the games of
            the runs that need it. Everything else on the page needs none of your code.

    Returns:
        The path of the page.

    Raises:
        UserError: If a folder holds no run, or `out` exists and is not a report.
    """
    if not _is_report(out := Path(out)):
        require_new(out, ".html", ".htm")
    count, seed = checked("games", games, GameCount), checked("seed", seed, Whole)
    given = list_runs(runs)
    checked("simulations", simulations or None, Simulations | None)
    opened = [run for run in given if isinstance(run, Run)]
    groups = read_groups(list(map(folder_of, given)))
    game, algorithms = given_env(env), resolve_algorithms(algorithm)
    shown = show_games(
        groups, opened, game, algorithms, count=count, simulations=simulations, seed=seed
    )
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


def _template() -> jinja2.Template:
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
