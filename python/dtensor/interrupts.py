"""Lets Ctrl-C end a wait for the compiler, which does not return to Python until it is done."""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")

_abandoned: list[threading.Thread] = []


def interruptibly(work: Callable[[], _T]) -> _T:
    """Runs a call of the compiler on another thread, while this one can take signals.

    If a signal's handler raises, the work stops at the next pass. Only LLVM runs to its end.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    from dtensor import _native

    stop, outcome = _native.StopFlag(), Future[_T]()

    def run() -> None:
        stop.watch()
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, name="dtensor compiler", daemon=True)
    try:
        worker.start()
        outcome.exception()
    except BaseException:
        stop.set()
        _abandoned[:] = [worker, *filter(threading.Thread.is_alive, _abandoned)]
        raise
    worker.join()
    return outcome.result()


@atexit.register
def _wait_for_abandoned_work() -> None:
    """An exit destroys LLVM's globals under a running thread, unless it is by the signal itself."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for worker in filter(threading.Thread.is_alive, _abandoned):
            worker.join()
