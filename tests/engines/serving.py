"""Drives `jaxzero engine`'s servers in this process."""

import contextlib
import functools
import io
import queue
import threading

import jax
import numpy as np

import jaxzero as jz
from jaxzero.agents.base import random_agent
from jaxzero.agents.thinking import Thinker
from jaxzero.engines.server.console import Console
from jaxzero.engines.server.minds import ServedAgent
from jaxzero.engines.server.serving import serve

RANDOM = random_agent()
game = functools.cache(jz.make_env)
"""Keeping each game alive keeps its compiled programs for the next test."""


class FakeTime:
    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        return self.seconds


def served(env, agent=RANDOM, **settings):
    return ServedAgent("test", game(env), lambda env: agent, lambda env: RANDOM, **settings)


def first_move_agent(value=0.0, on_move=lambda: None):
    """Plays the lowest legal action, and always claims the same value."""

    def act(params, carry, key, timestep):
        on_move()
        action = np.argmax(timestep.legal, axis=1)
        policy = np.float32(action[:, None] == np.arange(timestep.legal.shape[1]))
        return jz.Decision(*jax.device_put((action, policy, np.full(1, value)))), carry

    return jz.Agent(act)


def think_for_all_the_time_given(monkeypatch, now):
    """Makes every search use up its `seconds` on the fake clock. Returns each one's arguments."""
    think, calls = Thinker.think, []

    def slow_think(self, state, **limits):
        calls.append(limits)
        now.seconds += limits.get("seconds") or 0
        return think(self, state, **limits)

    monkeypatch.setattr(Thinker, "think", slow_think)
    return calls


def piped(agent, text):
    """Returns all that the engine writes, when it is sent all of `text` at once."""
    output = io.StringIO()
    serve(agent, Console(io.StringIO(text, newline="\n"), output))
    return output.getvalue()


class Controller:
    """The other end of a running engine."""

    def __init__(self):
        self.commands, self.lines = queue.Queue(), queue.Queue()

    def write(self, text):
        for line in text.splitlines():
            self.lines.put(line)

    def flush(self):
        pass

    def send(self, command):
        self.commands.put(command)

    def until(self, is_last):
        lines = [self.lines.get(timeout=120)]
        while not is_last(lines[-1]):
            lines.append(self.lines.get(timeout=120))
        return lines

    def gtp(self, command):
        """Returns the text of a response, which must be a success."""
        self.send(command)
        response = "\n".join(self.until(lambda line: not line)).strip()
        assert response.startswith("="), (command, response)
        return response[1:].strip()

    def uci(self, *commands, until="bestmove"):
        for command in commands:
            self.send(command)
        return self.until(lambda line: line.startswith(until))


@contextlib.contextmanager
def running(agent, now=None):
    controller = Controller()
    console = Console(iter(controller.commands.get, None), controller, now or FakeTime())
    server = threading.Thread(target=serve, args=(agent, console), daemon=True)
    server.start()
    try:
        yield controller
    finally:
        controller.send(None)
        server.join(120)
    assert not server.is_alive()
