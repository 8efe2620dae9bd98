"""Keeps BLAS to one thread while work on many small matrices goes on.

More gain little at these sizes. And they spin as they wait for each other, so where other programs keep the cores busy,
each of thousands of products waits for a turn of the scheduler.
"""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_owner = threading.Lock()


def one_blas_thread(function: Callable[P, R]) -> Callable[P, R]:
    """Decorates a function, so that BLAS has one thread while it runs.

    The setting is the whole process's. So one call at a time sets it and puts it back, and any others run as they are.
    """

    @functools.wraps(function)
    def limited(*arguments: P.args, **options: P.kwargs) -> R:
        if not _owner.acquire(blocking=False):
            return function(*arguments, **options)
        try:
            with _libraries("scipy.linalg" in sys.modules).limit(limits=1):
                return function(*arguments, **options)
        finally:
            _owner.release()

    return limited


@functools.cache
def _libraries(has_scipy: bool) -> Any:
    """The BLAS libraries that are loaded. Finding them takes milliseconds, and SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
