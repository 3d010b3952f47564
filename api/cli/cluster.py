"""The executor behind ``--scheduler``."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from hypertempo.core.errors import HypertempoError

CONNECT_SECONDS = 5
RETRIES = 2


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask scheduler at `address`. With no address it is None, which means the local cores."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise HypertempoError("--scheduler needs Dask. Install it with: pip install 'hypertempo[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HypertempoError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that `dask scheduler` prints."
        ) from None
    with client:
        yield client.get_executor(retries=RETRIES)
