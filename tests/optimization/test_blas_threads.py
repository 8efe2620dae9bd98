import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  It brings a second BLAS.
from threadpoolctl import threadpool_info, threadpool_limits

from torsor.optimization.blas_threads import one_blas_thread


def counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_the_users_setting_comes_back_from_calls_that_overlap_and_fail():
    inside, released = threading.Event(), threading.Event()

    @one_blas_thread
    def outlasting():
        seen = counts()
        inside.set()
        released.wait(60)
        return seen

    @one_blas_thread
    def failing(pool):
        futures.append(pool.submit(outlasting))
        inside.wait(60)
        raise ZeroDivisionError

    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(1) as pool:
        before, futures = counts(), []
        with pytest.raises(ZeroDivisionError):
            failing(pool)
        released.set()
        assert futures[0].result() <= {1}
        assert counts() == before
