"""A small engine that can misbehave: `mock_engine.py PROTOCOL FOLDER [FAULT [GAME]]`.

Over GTP it plays the first empty cell of a Gomoku board, or with the fault `othello` the first
move that OpenSpiel allows. Over UCI it plays one knight's move. It shows its fault from the
`GAME`th game of each process on, and writes what it is sent to `FOLDER/PID`.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

protocol, folder, fault, faulty_game = [*sys.argv[1:], "1"][:4]
LOG = Path(folder, str(os.getpid()))
LETTERS = "ABCDEFGHJ"


def commands():
    with LOG.open("w", buffering=1) as log:
        for line in sys.stdin:
            log.write(line)
            yield line.split()


def say(text):
    print(text, end="\r\n" if fault == "chatty" else "\n", flush=True)


def misbehave():
    if fault == "crash":
        sys.exit("out of cheese")
    if fault == "hang":
        child = subprocess.Popen(["sleep", "600"])
        Path(folder, str(child.pid)).touch()
        time.sleep(600)
    while fault == "babble":
        say("I have a lot to say")
    while fault == "endless":
        sys.stdout.write("x" * 1000)
    if fault == "chatty":
        sys.stderr.write("thinking\n" * 20_000)


def othello():
    import pyspiel

    for name, *words in commands():
        if name == "clear_board":
            state = pyspiel.load_game("othello").new_initial_state()
        elif name in ("play", "genmove"):
            legal = {state.action_to_string(action): action for action in state.legal_actions()}
            move = words[1] if name == "play" else next(iter(legal))
            if words[0] != ("black", "white")[state.current_player()] or move not in legal:
                say("? illegal move\n")
                continue
            state.apply_action(legal[move])
        say(f"= {move}\n" if name == "genmove" else "=\n")


def gomoku():
    games = 0
    for name, *words in commands():
        answer, is_faulty = "=", games >= int(faulty_game)
        if name == "boardsize":
            size = int(words[0])
        elif name == "clear_board":
            games += 1
            empty = [f"{letter}{row + 1}" for row in range(size) for letter in LETTERS[:size]]
        elif name == "play" and is_faulty and fault == "refuse":
            answer = "? I would rather not"
        elif name == "play":
            empty.remove(words[1].upper())
        elif name == "genmove":
            if is_faulty:
                misbehave()
            wrong = {"illegal": "A1", "nonsense": "\x1b[2Jbanana", "resign": "resign"}
            move = empty.pop(0)
            answer = f"= {wrong.get(fault, move) if is_faulty else move}"
        say(f"{answer}\n")


def uci():
    for name, *_ in commands():
        if name == "uci":
            say("A banner\noption name Skill Level type spin default 20 min 0 max 20")
            say("option name Ponder type check default false\nuciok")
        elif name == "isready":
            say("readyok")
        elif name == "go":
            misbehave()
            say("info depth 1\nbestmove g1f3 ponder g8f6")


uci() if protocol == "uci" else othello() if fault == "othello" else gomoku()
