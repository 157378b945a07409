"""What must hold of each algorithm's phases, compiled for an H100."""

import pytest

from tests.h100 import faults
from tests.h100.programs import CAPACITY, CASES, SIMULATIONS, algorithm_of, program_of


def compiled_once(case, *more):
    """Tests of one case go to one worker, which remembers its programs."""
    return pytest.param(case, *more, marks=pytest.mark.xdist_group(case))


PHASES = [compiled_once(case, phase, 1) for case in CASES for phase in algorithm_of(case).phases]
PHASES += [compiled_once("rainbow", "update", 1), compiled_once("alphazero", "learn", 2)]


@pytest.mark.parametrize(("case", "phase", "devices"), PHASES)
class TestEachPhase:
    def test_it_never_calls_the_host(self, case, phase, devices):
        assert faults.host_traffic(program_of(case, phase, devices)) == []

    def test_it_never_copies_the_replay_buffer(self, case, phase, devices):
        assert faults.copies(program_of(case, phase, devices), CAPACITY // devices) == []

    def test_it_never_compares_with_a_recomputed_maximum(self, case, phase, devices):
        assert faults.comparisons_with_a_maximum(program_of(case, phase, devices)) == []

    def test_it_sums_in_float32(self, case, phase, devices):
        assert faults.half_precision_sums(program_of(case, phase, devices)) == []


@pytest.mark.parametrize("case", [compiled_once(case) for case in CASES if "zero" in case])
def test_a_simulation_never_waits_for_the_host(case):
    program = program_of(case, "self_play", 1)
    simulation = program.counts(program.loop_body(SIMULATIONS))
    assert simulation["kernels"] > 10
    assert simulation["waits"] == 0


@pytest.mark.parametrize(
    ("case", "phase"),
    [
        *(compiled_once(case, "learn") for case in CASES if "cfr" not in case and case != "ppo"),
        compiled_once("rainbow", "update"),
        compiled_once("rainbow", "self_play"),
        compiled_once("deep-cfr", "advantage"),
        compiled_once("deep-cfr", "strategy"),
    ],
)
def test_updates_and_dqns_moves_never_wait_for_the_host(case, phase):
    assert program_of(case, phase, 1).counts()["waits"] == 0
