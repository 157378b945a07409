"""The board's two halves, joined as Jupyter would join them, in a real browser."""

import dataclasses
import re

import pytest
from playwright.sync_api import expect

import jaxzero as jz
from jaxzero._utils.trees import stacked

JUPYTER = """async ([source, shown]) => {
  const file = new Blob([source], {type: "text/javascript"});
  const widget = (await import(URL.createObjectURL(file))).default;
  let redraw;
  const model = {
    get: () => shown,
    on: (_, listener) => (redraw = listener),
    send: async (message) => { shown = await toKernel(message); redraw(); },
  };
  widget.render({ model, el: document.body });
}"""


def shown(page, board):
    def to_kernel(message):
        board._handle_custom_msg(message, [])
        return board.shown

    page.expose_function("toKernel", to_kernel)
    page.add_style_tag(content=board._css)
    page.evaluate(JUPYTER, [board._esm, board.shown])
    return page.get_by_role("status")


def test_clicks_play_hint_and_undo(page):
    status = shown(page, jz.play("minimax:9", env="tic-tac-toe"))
    page.locator("[data-action='0']").click()
    expect(status).to_contain_text("You: 1. jaxzero: 5.")
    page.locator("[data-action='1']").click()
    expect(page.locator(".legal")).to_have_count(5)
    page.get_by_text("Hint").click()
    expect(status).to_contain_text("Hint: 7")
    page.locator("[data-action='8']").click()
    expect(status).to_contain_text("You: 9.")
    if "You lose." not in status.inner_text():  # It may have chosen a fork, which wins as surely.
        page.locator(".legal").first.click()
    expect(status).to_contain_text("You lose.")
    expect(page.locator(".legal")).to_have_count(0)
    page.get_by_text("Undo").click()
    expect(status).to_contain_text("Its estimate")
    page.get_by_text("New game").click()
    expect(page.locator(".legal")).to_have_count(9)


@pytest.mark.slow
def test_gos_empty_points_and_its_pass_can_be_clicked(page):
    status = shown(page, jz.play("random", env="go(size=5, komi=1)", seed=0))
    expect(status).to_contain_text("You are black.")
    page.locator("[data-action='5']").click()
    expect(status).to_contain_text("You: A4.")
    page.get_by_role("button", name="pass").click()
    expect(status).to_contain_text("You: pass.")


def test_moves_that_are_not_on_the_board_get_buttons(page):
    status = shown(page, jz.play("random", env="kuhn", seed=0))
    page.get_by_role("button", name="bet").click()
    expect(status).to_contain_text(re.compile(r"You: bet\. +jaxzero: (fold|call)"))


def test_a_stale_click_is_ignored_and_an_illegal_move_refused():
    board = jz.play("random", env="tic-tac-toe", seed=0)
    click = {"position": board.shown["position"], "action": 0}
    board._handle_custom_msg(click, [])
    after = board.shown
    board._handle_custom_msg(click, [])
    assert board.shown == after
    assert board._repr_mimebundle_()[0]["image/svg+xml"].count("#e5534b") == 1
    with pytest.raises(jz.UserError, match="unknown legal move '1'"):
        board.move(1)


@pytest.mark.slow
def test_a_chess_move_takes_two_clicks_and_a_promotion_asks(page):
    board = jz.play("random", env="pgx:gardner_chess", seed=0)
    human = board._human
    start = human.game.env.state_of("4k/P4/5/5/K4 w - - 0 1")
    now = human.game.now._replace(state=stacked([start]), legal=start.legal[None])
    human.turns = [dataclasses.replace(human.game, now=now)]
    board.hint()
    status = shown(page, board)
    expect(page.locator(".legal")).to_have_count(2)
    page.locator("[data-action='5']").click()
    expect(page.locator(".reachable")).to_have_count(1)
    page.locator("[data-action='0']").click()
    page.get_by_role("button", name="a5=R+").click()
    expect(status).to_contain_text("You: a5=R+. jaxzero: K")
    page.locator("[data-action='20']").click()
    page.locator("[data-action='21']").click()
    expect(status).to_contain_text("You: Kb1.")
