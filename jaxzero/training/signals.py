"""Handles the signals with which a person or a scheduler stops a run. It does not import JAX."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

FROM_SCHEDULERS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGUSR1", "SIGXCPU", "SIGHUP")
    if hasattr(signal, name)
]
"""The signals that ask a job to save and stop, as far as this system has them."""


@contextlib.contextmanager
def handling(
    signals: Iterable[int], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    """Installs `handler` for the block. Off the main thread, where Python cannot, it does not."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    wanted = [number for number in signals if on_main_thread and not _is_under_nohup(number)]
    usual = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, previous in usual.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)


def _is_under_nohup(number: int) -> bool:
    return signal.Signals(number).name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether a signal to stop has come.

    A second Ctrl-C interrupts as usual. Schedulers repeat their signals, so those never interrupt.
    """
    received: list[int] = []

    def request(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling([signal.SIGINT, *FROM_SCHEDULERS], request):
        yield lambda: bool(received)
