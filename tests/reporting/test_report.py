"""The report, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

import jaxzero as jz
from jaxzero.cli.main import main
from jaxzero.reporting.groups import POINTS, read_groups
from jaxzero.storage.folder import RunFolder

HOSTILE = "<img src=x onerror=\"window.ran=1\"><script>window.ran=1<!-- & {{ 7*7 }} 'é'"


def variant(source, folder, *changes, lines=None):
    """A copy of the run in `source`, with some of its config's text replaced."""
    shutil.copytree(source, folder)
    config = (folder / "config.toml").read_text()
    for old, new in changes:
        assert old in config
        config = config.replace(old, new)
    (folder / "config.toml").write_text(config)
    if lines is not None:
        (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def losses(*values):
    counts = ("iteration", "env_steps", "updates", "seconds")
    return [dict.fromkeys(counts, at) | {"loss": loss} for at, loss in enumerate(values, start=1)]


@pytest.fixture(scope="module")
def report(tiny_run, tmp_path_factory):
    home = tmp_path_factory.mktemp("report")
    for seed in (0, 1):
        lines = [line | {"loss": 10 + 2 * seed} for line in tiny_run.metrics]
        folder = home / "pair" / f"seed-{seed}"
        variant(tiny_run.path, folder, ("seed = 0", f"seed = {seed}"), lines=lines)
    lines = [line | {f"score/</script>{HOSTILE}": 1} for line in tiny_run.metrics]
    opponent = '"minimax:1"', json.dumps(f"</script>{HOSTILE}")
    variant(tiny_run.path, home / HOSTILE, opponent, lines=lines)
    variant(tiny_run.path, home / "own", ("own_parts = []", 'own_parts = ["loss"]'))
    runs = [str(home / name) for name in ("pair", HOSTILE, "own")]
    assert main(["report", *runs, "--out", str(home / "page.html")]) == 0
    return home / "page.html"


@pytest.fixture
def opened(page, report):
    page.goto(report.as_uri())
    page.locator("#charts figure").first.wait_for()
    return page


@pytest.mark.slow
def test_html_in_a_name_a_setting_or_a_metric_stays_text(opened):
    for place in ("#runs", "#time", "#differences tr:first-child", "#game"):
        expect(opened.locator(place)).to_contain_text(HOSTILE)
    for place in ("#differences", "#charts"):
        expect(opened.locator(place)).to_contain_text(f"</script>{HOSTILE}")
    opened.locator("#charts figure").last.hover()
    expect(opened.locator(".readout:visible")).to_contain_text(HOSTILE)
    assert (opened.locator("img").count(), opened.evaluate("window.ran")) == (0, None)


def test_seeds_are_banded_and_runs_can_be_hidden(opened):
    loss = opened.locator("figure", has=opened.get_by_text("loss", exact=True))
    assert (loss.locator("polyline").count(), loss.locator("polygon").count()) == (3, 1)
    opened.select_option("#axis", "iteration")
    loss.hover(position={"x": 30, "y": 99})
    expect(loss.locator(".readout div").first).to_contain_text("11 at 1")
    opened.locator("#runs input").first.uncheck()
    assert (loss.locator("polyline").count(), loss.locator("polygon").count()) == (2, 0)


def test_it_shows_the_phases_and_just_the_settings_that_differ(opened):
    assert {"self play", "learn"} <= set(opened.locator(".key > span").all_inner_texts())
    differing = opened.locator("#differences code").all_inner_texts()
    assert differing == ["evaluation.opponents", "run.own_parts"]
    opened.set_viewport_size({"width": 380, "height": 700})
    assert opened.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_game_steps_with_the_searchs_policy_and_value(opened, tiny_run):
    answer, stones = tiny_run.analyse(), opened.locator("#board [fill='#e5534b']")
    expect(opened.locator("#caption")).to_contain_text(f"The first player plays {answer.best}.")
    opinion = opened.locator("#opinion text").all_text_contents()
    assert opinion[0] == f"value {answer.value:+.2f} for the mover"
    assert opinion[2::2] == [f"{share:.0%}" for share in answer.policy]
    opened.get_by_text("Next", exact=True).click()
    opened.keyboard.press("ArrowRight")
    opened.keyboard.press("ArrowRight")
    expect(stones).to_have_count(2)
    opened.locator("#move").press("End")
    expect(opened.locator("#caption")).to_contain_text(
        re.compile(r"After (\d) of \1 moves\. The end")
    )
    opened.select_option("#game", index=4)
    expect(opened.locator("#caption")).to_contain_text("made with your own loss")


def test_long_curves_are_averaged_and_seeds_may_differ_in_length(copy, tmp_path):
    seeds = [losses(*[0, 2] * POINTS), losses(*[5] * POINTS), []]
    for seed, lines in enumerate(seeds):
        variant(
            copy, tmp_path / "all" / f"seed-{seed}", ("seed = 0", f"seed = {seed}"), lines=lines
        )
    [group] = read_groups([RunFolder(tmp_path / "all")])
    curve = group.curves()["loss"]
    assert [curve[part][0] for part in ("iteration", "low", "mean", "high")] == [1.5, 1, 3, 5]
    assert (len(curve["mean"]), curve["high"][-1]) == (POINTS, 1)


@pytest.mark.parametrize(("parts", "groups"), [("[]", 1), ('["loss"]', 2)])
def test_separate_runs_are_seeds_of_one_unless_their_code_may_differ(copy, tmp_path, parts, groups):
    own = "own_parts = []", f"own_parts = {parts}"
    runs = [variant(copy, tmp_path / n, own, ("seed = 0", f"seed = {n}")) for n in "01"]
    assert len(read_groups(list(map(RunFolder, runs)))) == groups


def test_it_replaces_an_earlier_report_and_nothing_else(tiny_run, tmp_path):
    for _ in range(2):
        file = jz.report(tiny_run, tmp_path / "new" / "page.html", games=0)
    file.write_text("mine")
    with pytest.raises(jz.UserError, match="already exists"):
        jz.report(tiny_run, file)
    assert file.read_text() == "mine"
