// Shows what Python puts in `shown`, and sends back each click.

const COMMANDS = { hint: "Hint", undo: "Undo", restart: "New game" };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Lets a move be chosen by a click on a piece and then on its target. Each path is
// [from, to, name, action]. Several that share both cells, as promotions do, become buttons.
function chooseByTwoClicks(cells, paths, play, choices) {
  function select(chosen) {
    choices.replaceChildren();
    for (const cell of cells) {
      const number = Number(cell.dataset.action);
      const arriving = paths.filter(([from, to]) => from === chosen && to === number);
      const canLeave = paths.some(([from]) => from === number);
      cell.classList.toggle("legal", canLeave || arriving.length > 0);
      cell.classList.toggle("chosen", number === chosen);
      cell.classList.toggle("reachable", arriving.length > 0);
      cell.onclick = () => {
        const buttons = arriving.map(([, , name, action]) => element("button", { onclick: play(action) }, name));
        if (buttons.length > 1) choices.replaceChildren(...buttons);
        else if (buttons.length) buttons[0].click();
        else select(canLeave && number !== chosen ? number : null);
      };
    }
  }
  select(null);
}

function render({ model, el }) {
  function draw() {
    const { position, drawing, lines, legal, buttons, paths } = model.get("shown");
    const play = (action) => () => model.send({ position, action });
    const board = element("div", { innerHTML: drawing });
    for (const cell of board.querySelectorAll("[data-action]")) {
      const action = Number(cell.dataset.action);
      if (legal.includes(action)) {
        cell.classList.add("legal");
        cell.onclick = play(action);
      }
    }
    const moves = buttons.map(([name, action]) => element("button", { onclick: play(action) }, name));
    const commands = Object.entries(COMMANDS).map(([command, label]) =>
      element("button", { className: "command", onclick: () => model.send({ command }) }, label),
    );
    const choices = element("div", {}, ...moves);
    if (paths) chooseByTwoClicks(board.querySelectorAll("[data-action]"), paths, play, choices);
    el.replaceChildren(
      board,
      choices,
      element("div", {}, ...commands),
      element("div", { role: "status" }, ...lines.map((line) => element("p", {}, line))),
    );
  }

  el.classList.add("jaxzero-board");
  model.on("change:shown", draw);
  draw();
}

export default { render };
