"""Config, policy and metrics files, however they were saved or edited."""

import json

import pytest

import jaxzero as jz
from jaxzero.exact.policy_files import policy_table, read_policy

SAVED = pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")],
)


@SAVED
def test_a_config_reads_the_same_however_it_was_saved(encoding, ending, tmp_path):
    text = '# Résumé … “quoted”\npreset = "tic-tac-toe"\n[search]\nsimulations = 7  # naïve'
    (file := tmp_path / "mine.toml").write_bytes(text.replace("\n", ending).encode(encoding))
    assert jz.make_algorithm(file).config.search.simulations == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a = " + "{b = " * 5000 + "1" + "}" * 5000, "nested too deeply"),
        ("search." * 2000 + "a = 1", "nested too deeply|unknown setting|parts"),
        ("seed = " + "9" * 5000, "mine.toml"),
        ("seed = 1\n" * 2**14, "over the limit"),
        ("seed = 1".encode("utf-16-le").decode(), "not a text file"),
    ],
    ids=["lists", "tables", "names", "a number", "a size", "no byte order mark"],
)
def test_an_absurd_config_gets_one_line(text, message, tmp_path):
    (file := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(jz.UserError, match=message):
        jz.make_algorithm(file)


@pytest.fixture(scope="module")
def kuhn():
    tree = jz.game_tree(jz.make_env("kuhn"))
    return tree, json.dumps(policy_table(tree, tree.uniform), indent=1)


@SAVED
def test_a_policy_reads_the_same_however_it_was_saved(kuhn, encoding, ending, tmp_path):
    tree, text = kuhn
    (file := tmp_path / "policy.json").write_bytes(text.replace("\n", ending).encode(encoding))
    assert (read_policy(tree, file) == tree.uniform).all()


def test_a_policy_that_says_two_things_or_nests_too_deeply_is_refused(kuhn, tmp_path):
    tree, text = kuhn
    (file := tmp_path / "policy.json").write_text(text.replace('"p":', '"p": 0.9, "p":', 1))
    with pytest.raises(jz.UserError, match="'p' is given twice"):
        read_policy(tree, file)
    file.write_text("[" * 100_000)
    with pytest.raises(jz.UserError, match="cannot be read as JSON"):
        read_policy(tree, file)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        lambda line: line | {"note": "looks good"},
        lambda line: line | {"loss": [1, 2]},
        lambda line: {"note": "I changed the rate here"},
        lambda line: "a note",
    ],
)
def test_a_note_in_the_metrics_gets_one_line(change, copy, call):
    lines = jz.load(copy).metrics
    lines[1] = change(lines[1])
    (copy / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    for command in (f"report {copy} --out page.html --games 0", f"resume {copy} --iterations 5"):
        code, _, err = call(command)
        assert (code, "metrics.jsonl, line 2 " in err.splitlines()[-1]) == (2, True)


def test_metrics_whose_last_newline_an_editor_dropped_lose_no_line(copy, tiny_run):
    file = copy / "metrics.jsonl"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert jz.resume(copy, iterations=5, progress=False).metrics[:4] == tiny_run.metrics
