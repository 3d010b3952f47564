"""Results that do not depend on the number of threads."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def serial_blas() -> AbstractContextManager[object]:
    """BLAS splits a long sum among its threads, so their number would show in the last digits."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
