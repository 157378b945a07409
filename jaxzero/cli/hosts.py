"""The flags that join several processes, on one or more hosts, in one run."""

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
    """How this process finds the others that train the same run."""

    detect: bool = False
    """Find the other hosts from Slurm, Open MPI or a TPU pod."""
    coordinator: str | None = None
    """Instead of detecting the hosts, give the ADDRESS:PORT on which the first one listens."""
    count: Count = 1
    """With a coordinator, the number of hosts."""
    index: Whole = 0
    """With a coordinator, the number of this host, counting from 0."""


def on_hosts(hosts: Hosts, command: Callable[[], int], arguments: Sequence[str]) -> int:
    """Joins the other `hosts`, and then runs `command`, which the user typed as `arguments`."""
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
        # With exit code 75, a job whose other host has failed for good would requeue for ever.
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
