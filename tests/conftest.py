import jax
import pytest
from hypothesis import settings

import jaxzero as jz
from tests import support

jax.config.update("jax_num_cpu_devices", 4)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # The suite is mostly compilation, which its workers and subprocesses can share.
    support.use_cache(config.cache.mkdir("compiled"))


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of four iterations. Tests must leave it as it is."""
    out = tmp_path_factory.mktemp("runs") / "tiny"
    return jz.train("tic-tac-toe", out=out, progress=False, **support.TINY_RUN)
