"""The flags that join several processes in one run."""

import dataclasses
import os
import traceback
from collections.abc import Callable, Sequence

import jax

from jaxzero.cli.errors import FAILED, complain, exit_code
from jaxzero.cli.output import divert_native_output
from jaxzero.config.base import Config, Count, SettingError, Whole
from jaxzero.errors import UserError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hosts(Config):
    detect: bool = False
    """Find the other hosts from Slurm, Open MPI or a TPU pod."""
    coordinator: str | None = None
    """Or name them: ADDRESS:PORT, on which the first one listens."""
    count: Count = 1
    """With a coordinator: how many there are."""
    index: Whole = 0
    """With a coordinator: which this is, from 0."""


def on_hosts(hosts: Hosts, command: Callable[[], int], arguments: Sequence[str]) -> int:
    """Runs `command` as one of `hosts`, which was typed as `arguments`."""
    if hosts == Hosts():
        return command()
    _join(hosts)
    divert_native_output()  # Gloo greets its peers on standard output.
    done = False

    def run() -> int:
        nonlocal done
        code, done = command(), True
        return code

    try:
        code = exit_code(run, arguments)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        # Not 75: the other may have failed for good, and a scheduler would requeue for ever.
        cause = str(error).partition("\n")[0]
        code = complain(f"{cause}; if another host has stopped, start them all again", FAILED)
    except Exception:
        traceback.print_exc()
        code = FAILED
    if not done:  # An orderly exit would wait for the others, while they waited for this one.
        os._exit(code)
    return code


def _join(hosts: Hosts) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    if hosts == Hosts(detect=True):
        try:
            return jax.distributed.initialize()
        except ValueError:
            raise UserError(
                "--hosts.detect found no cluster; give --hosts.coordinator, count and index"
            ) from None
    name, _, port = (hosts.coordinator or "").rpartition(":")
    if hosts.detect or not (name and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        raise SettingError(
            "hosts", "give --hosts.detect alone, or --hosts.coordinator ADDRESS:PORT"
        )
    if hosts.index >= hosts.count:
        raise SettingError("hosts.index", f"it must be below hosts.count, which is {hosts.count}")
    return jax.distributed.initialize(
        hosts.coordinator,
        hosts.count,
        hosts.index,
        cluster_detection_method="deactivate",
        # By default it would listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", hosts.coordinator),
    )
