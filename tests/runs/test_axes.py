"""Curves and ratings against each measure of training."""

import pytest

import jaxzero as jz

COUNTS = {"env_steps": "env_steps", "updates": "updates", "minutes": "seconds"}


def places(run, axis):
    return [line[COUNTS[axis]] / (60 if axis == "minutes" else 1) for line in run.metrics]


@pytest.mark.parametrize("axis", COUNTS)
def test_curves_are_placed_by_the_chosen_count(tiny_run, axis):
    expected = places(tiny_run, axis)
    [scores] = jz.curves(tiny_run).plot(metrics=["score/random"], against=axis).axes
    assert scores.lines[0].get_xdata() == pytest.approx(expected[1::2])
    assert tiny_run.plot(against=axis).axes[1].lines[0].get_xdata() == pytest.approx(expected[1::2])
    assert scores.get_xlabel().startswith(axis.replace("_", " "))


def test_ratings_are_placed_by_the_chosen_count(tiny_run):
    result = jz.tournament([tiny_run], games=2, simulations=0)
    for axis in COUNTS:
        [line] = result.plot(against=axis).axes[0].lines
        assert line.get_xdata() == pytest.approx(places(tiny_run, axis)[1::2])
    with pytest.raises(jz.UserError, match="did you mean 'updates'"):
        result.plot(against="update")


def test_the_command_line_chooses_the_axis(call, tiny_run, tmp_path):
    command = f"tournament {tiny_run.path} --games 2 --simulations 0 --plot elo.svg"
    assert call(f"{command} --against env-steps")[0] == 0
    assert "env steps" in (tmp_path / "elo.svg").read_text()
