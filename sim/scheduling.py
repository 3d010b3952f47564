"""Running numbered jobs in this process, in a pool of local ones, or on any executor."""

import math
import multiprocessing
import pickle
import signal
import site
import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing, suppress
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

import cloudpickle
import loky
import psutil
from tqdm import tqdm

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import Budget, budget, current_budget
from hypertempo.core.memory import usable_memory
from hypertempo.core.progress import progress

POOL_SECONDS = 2  # about what a new process needs for its imports
ORPHAN_SECONDS = 60  # after which a worker whose parent was killed exits
SILENT_SECONDS = 5  # after which an executor is asked whether it still works
BATCHES_PER_WORKER, MIN_BATCHES = 16, 256
BYTES_IN_FLIGHT = 2**29  # each batch on an executor holds a copy of the models

Job = Callable[[int], Any]
RunBatch = Callable[[range], list[Any]]
Finished = Generator[tuple[range, list[Any]], None, None]

PROBE = range(0)  # a batch with no jobs


class ExecutorError(HypertempoError):
    """An executor could not take the job, or lost it."""


def run_jobs(job: Job, count: int, *, workers: int | None, executor: Executor | None) -> list[Any]:
    """``[job(i) for i in range(count)]``, wherever the jobs run."""
    if executor is not None and not hasattr(executor, "submit"):
        raise HypertempoError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    workers = loky.cpu_count() if workers is None else whole_number("workers", workers)
    size = math.ceil(count / max(MIN_BATCHES, BATCHES_PER_WORKER * workers))
    batches = [range(first, min(first + size, count)) for first in range(0, count, size)]
    run_batch = partial(_run_batch, job, current_budget())
    if executor is None:
        finished = _locally(run_batch, batches, workers)
    else:
        finished = _on_executor(executor, run_batch, batches, workers)
    results = {}
    with progress("runs", count) as bar, closing(finished):
        for batch, values in finished:
            results[batch] = values
            bar.update(len(batch))
    return [value for batch in batches for value in results[batch]]


def _locally(run_batch: RunBatch, batches: list[range], workers: int) -> Finished:
    """Start in this process, and hand the rest to a pool once that is seen to pay for starting one."""
    left, started = list(batches), time.monotonic()
    may_pool = workers > 1 and multiprocessing.parent_process() is None  # a worker starts no workers of its own
    while left:
        began, batch = time.monotonic(), left.pop(0)
        yield batch, run_batch(batch)
        now = time.monotonic()
        if may_pool and len(left) > 1 and min(now - started, (now - began) * len(left) / 2) >= POOL_SECONDS:
            may_pool = False
            fitting = max(usable_memory() // psutil.Process().memory_info().rss - 1, 1)  # each grows as this one has
            size = int(min(workers, len(left), fitting))
            pool = loky.ProcessPoolExecutor(size, timeout=ORPHAN_SECONDS, initializer=_start_worker)
            try:
                with suppress(ExecutorError, loky.BrokenProcessPool):  # what the pool cannot do is done here
                    for batch, values in _on_executor(pool, run_batch, list(left), size):
                        left.remove(batch)
                        yield batch, values
            finally:
                pool.shutdown(kill_workers=True)


def _on_executor(executor: Executor, run_batch: RunBatch, batches: list[range], workers: int) -> Finished:
    """Submit every batch, and once more if it raises. Lost workers and further retries are the executor's concern."""
    packed = _pack(run_batch)
    waiting, failed = batches[::-1], set()
    running: dict[Future, range] = {}
    try:
        while waiting or running:
            while waiting and len(running) < max(workers, BYTES_IN_FLIGHT // len(packed)):
                batch = waiting.pop()
                running[_submit(executor, packed, batch)] = batch
            done = wait(running, SILENT_SECONDS, FIRST_COMPLETED).done
            # Dask never reports a result that it was fetching when its scheduler died, but it refuses new work.
            if not done and PROBE not in running.values():
                running[_submit(executor, packed, PROBE)] = PROBE
            for future in done:
                batch = running.pop(future)
                if future.cancelled():
                    raise ExecutorError("The executor stopped working and cancelled its runs. Restart it.")
                if batch == PROBE:
                    continue
                if future.exception() is None or batch in failed:
                    yield batch, future.result()
                else:
                    failed.add(batch)
                    waiting.append(batch)
    finally:
        if not isinstance(executor, loky.ProcessPoolExecutor):  # which fails on cancelled work when it is killed
            for future in running:
                future.cancel()


def _submit(executor: Executor, packed: bytes, batch: range) -> Future:
    try:
        return executor.submit(_run_packed, packed, batch, uuid4().hex)
    except Exception as error:  # each kind of executor has its own way to say that it is gone
        raise ExecutorError(f"The executor stopped working ({error!r}). Restart it.") from error


def _run_batch(job: Job, limits: Budget, batch: range) -> list[Any]:
    with budget(seconds=limits.seconds, gigabytes=limits.gigabytes):
        return [job(index) for index in batch]


def _pack(function: Callable[..., Any]) -> bytes:
    """Pickle a function with the user's own modules inside it: a worker may lack them, or hold an older version."""
    installed = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    own, registered = [], cloudpickle.list_registry_pickle_by_value()
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        file = str(attributes.get("__file__"))
        plain = attributes.get("__package__") == "" and attributes.get("__name__") == name
        if plain and file.endswith(".py") and not file.startswith(installed) and name not in registered:
            own.append(module)
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise ExecutorError(f"The job cannot be sent to an executor ({error}). Leave executor= out.") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


_unpack = lru_cache(maxsize=1)(pickle.loads)


def _run_packed(packed: bytes, batch: range, nonce: str) -> list[Any]:
    """Jobs travel as bytes, so that a lambda passes through executors that use plain pickle.

    Dask answers a call that it has seen with its earlier outcome, even a failure. `nonce` makes each call new.
    """
    return _unpack(packed)(batch)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
