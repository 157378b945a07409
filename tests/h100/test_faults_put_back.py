"""Each check fails when its fault is put back into the real algorithm."""

import jax
import jax.numpy as jnp
import pytest
from jax.experimental.compute_on import compute_on

from jaxzero.algorithms.deep_cfr import regrets
from jaxzero.algorithms.dqn import algorithm as dqn
from jaxzero.networks import lines
from jaxzero.search import planner
from tests.h100 import faults
from tests.h100.programs import CAPACITY, SIMULATIONS, UPDATES, compiled


def test_a_phase_with_a_callback_does_not_even_compile():
    """JAX needs a real GPU to register a callback, so every check of that phase fails."""

    def printing(phase):
        def run(state, axis_name):
            jax.debug.print("{}", state.shared.clock.progress)
            return phase(state, axis_name)

        return run

    with pytest.raises(RuntimeError, match="Unknown backend"):
        compiled("rainbow", "self_play", wrapped=printing)


def there_and_back(array):
    on_host = jax.lax.optimization_barrier(jax.device_put(array, jax.memory.Space.Host))
    return jax.device_put(on_host, jax.memory.Space.Device)


@pytest.mark.parametrize("detour", [there_and_back, compute_on("device_host")(jax.jit(jnp.sort))])
def test_a_detour_through_the_host_is_found(detour):
    def offloading(phase):
        def run(state, axis_name):
            after, metrics = phase(state, axis_name)
            return after, metrics | {"detour": detour(after.lanes.key) + 1}

        return run

    assert faults.host_traffic(compiled("rainbow", "self_play", wrapped=offloading))


def test_a_read_of_the_old_buffer_after_a_write_is_found_to_copy_it():
    def reading_late(phase):
        def run(state, axis_name):
            after, metrics = phase(state, axis_name)
            old, new = (each.lanes.replay.ring.rows for each in (state, after))
            return after, metrics | {"late": old[0, new[0, 0, 0], 0]}

        return run

    assert faults.copies(compiled("rainbow", "self_play", wrapped=reading_late), CAPACITY)


@pytest.mark.parametrize(
    ("module", "case", "phase"),
    [
        (dqn, "rainbow", "self_play"),
        (planner, "alphazero", "self_play"),
        (regrets, "deep-cfr", "traverse"),
    ],
)
def test_equality_with_the_maximum_is_found(module, case, phase, monkeypatch):
    monkeypatch.setattr(module, "highest", lambda values: values == values.max(-1, keepdims=True))
    assert faults.comparisons_with_a_maximum(compiled(case, phase))


def test_a_cast_before_the_look_up_is_found_to_sum_in_bfloat16(monkeypatch):
    def look_up(table, rows, dtype):
        return jnp.take(table.astype(dtype), rows, axis=0)

    monkeypatch.setattr(lines, "look_up", look_up)
    assert faults.half_precision_sums(compiled("alphazero", "learn"))


@pytest.mark.parametrize(
    ("case", "phase", "turns", "kind"),
    [
        ("alphazero", "self_play", SIMULATIONS, "open_loops"),
        ("rainbow", "learn", UPDATES, "conditionals"),
    ],
)
def test_the_cpus_forms_are_found_to_wait(case, phase, turns, kind, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *given, cpu, default: cpu(*given))
    program = compiled(case, phase)
    counts = program.counts(program.loop_body(turns))
    assert counts[kind] == 1
    assert counts["waits"] > 0
