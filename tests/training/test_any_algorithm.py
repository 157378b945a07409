"""The run loop trains an algorithm that has only what the contract requires."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.storage import streaming
from tests.support import TIC_TAC_TOE, assert_same
from tests.training.bandit import QUICK, Bandit, BanditConfig, plain, resume, train


def test_an_algorithm_without_steps_or_updates_trains_without_a_warning(tmp_path, caplog, capsys):
    run = train(tmp_path, progress=True)
    line = run.metrics[-1]
    assert (line["env_steps"], line["updates"], line["seconds_per_step"]) == (0, 0, None)
    assert (run.finished, caplog.text) == (True, "")
    assert "100%" in capsys.readouterr().err
    algorithm = Bandit(TIC_TAC_TOE)
    state, step = jax.jit(algorithm.init)(jax.random.key(0)), jax.jit(algorithm.step)
    for _ in range(4):
        state, _ = step(state)
    assert_same(plain(run.state), plain(state))
    assert [x.dtype for x in jax.tree.leaves(run.state)] == [
        x.dtype for x in jax.tree.leaves(state)
    ]


@pytest.mark.parametrize(("seeds", "devices", "chunk"), [(1, 1, 2**20), (2, 2, 512)])
def test_typed_keys_and_weak_scalars_resume_bit_for_bit(
    seeds, devices, chunk, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        streaming, "CHUNK_BYTES", chunk
    )  # With small chunks, the keys are streamed.
    whole = train(tmp_path / "whole", seeds=seeds, devices=devices)
    train(tmp_path / "parts", seeds=seeds, devices=devices, iterations=2)
    resumed = resume(tmp_path / "parts", iterations=4)
    assert_same(plain([run.state for run in resumed]), plain([run.state for run in whole]))
    assert (resumed[0].path / "checkpoints" / "4" / "streamed").exists() == (chunk == 512)
    resumed[0].export(file := tmp_path / "weights.safetensors")
    assert jz.load(file, whole[0].algorithm).params["dropout"] == jax.random.key(7, impl="rbg")


class Counting(Bandit):
    """It has no lanes, makes no updates although it reports them, and counts its own work."""

    rate_metrics = {"visits": "walk"}  # noqa: RUF012

    def init(self, key):
        return super().init(key)._replace(lanes=None)

    @property
    def phases(self):
        return {
            "rest": lambda state, _: (state, {"updates": 0}),
            "walk": lambda state, _: (state, {"visits": jnp.int32(50)}),
        }


def test_rates_and_warnings_use_only_what_the_algorithm_declares(tmp_path, caplog):
    line = jz.train(Counting, out=tmp_path, **QUICK).metrics[-1]
    np.testing.assert_allclose(line["visits_per_second"], 50 / line["walk_seconds"])
    assert caplog.messages == [
        "warning: no update was made, so the network has learnt nothing; give a larger budget"
    ]


def test_a_loss_that_is_not_finite_stops_an_algorithm_that_reports_no_divergence(tmp_path):
    with pytest.raises(jz.DivergedError, match="not finite at iteration 2"):
        jz.train(Bandit(TIC_TAC_TOE, BanditConfig(rate=1e30, iterations=4)), out=tmp_path)
    assert "iteration 2" in (tmp_path / "diverged.txt").read_text()


def test_the_same_command_continues_a_users_algorithm_and_refuses_another(tmp_path):
    train(tmp_path, rate=0.2, callbacks=[lambda iteration: iteration.stop()])
    with pytest.raises(jz.UserError, match=r"rate is 0\.2 there, and 0\.3 here"):
        train(tmp_path, resume=True, rate=0.3)
    with pytest.raises(jz.UserError, match="Bandit there, and Counting here"):
        jz.train(Counting, out=tmp_path, resume=True, **QUICK)
    run = train(tmp_path, resume=True)
    assert (run.finished, run.config.rate) == (True, 0.2)


class Growing(Bandit):
    def learn(self, state, axis_name):
        return state._replace(shared=state.shared._replace(trace=jnp.ones(3))), {}


def test_an_algorithm_that_breaks_the_contract_is_refused_before_it_gets_a_folder(tmp_path):
    with pytest.raises(jz.UserError, match=r"Growing: the phase 'learn' .*trace"):
        jz.train(Growing, out=tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()
