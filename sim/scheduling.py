"""Running numbered jobs on the local cores or on any executor."""

import math
import pickle
import signal
import site
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

import cloudpickle
import loky
import psutil
from tqdm import tqdm

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import DEFAULT_BUDGET, Budget, budget
from hypertempo.core.memory import usable_memory
from hypertempo.core.progress import progress

START_POOL_AFTER_SECONDS = 2  # about what a new process needs for its imports
ORPHAN_SECONDS = 60  # after which a worker whose parent was killed exits
BATCHES_PER_WORKER, MIN_BATCHES = 16, 256
BYTES_IN_FLIGHT = 2**29  # each batch on an executor holds a copy of the models

Job = Callable[[int], Any]
Finish = Callable[[range, list[Any]], None]

_inside_job = ContextVar("inside_job", default=False)


def run_jobs(job: Job, count: int, *, workers: int | None, executor: Executor | None) -> list[Any]:
    """``[job(i) for i in range(count)]``, wherever the jobs run."""
    if executor is not None and not hasattr(executor, "submit"):
        raise HypertempoError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if workers is None:
        workers = 1 if _inside_job.get() else loky.cpu_count()
    workers = whole_number("workers", workers)
    size = math.ceil(count / max(MIN_BATCHES, BATCHES_PER_WORKER * workers))
    batches = [range(first, min(first + size, count)) for first in range(0, count, size)]
    limits = next((x for x in copy_context().values() if isinstance(x, Budget)), DEFAULT_BUDGET)
    run_batch = partial(_run_batch, job, limits)
    results: dict[range, list[Any]] = {}

    def finish(batch: range, values: list[Any]) -> None:
        if results.setdefault(batch, values) is values:
            bar.update(len(batch))

    with progress("runs", count) as bar:
        if executor is not None:
            _run_on_executor(executor, run_batch, batches, workers, finish)
        elif min(workers, len(batches)) > 1:
            _run_with_pool(run_batch, batches, workers, finish)
        else:
            for batch in batches:
                finish(batch, run_batch(batch))
    return [value for batch in batches for value in results[batch]]


def _run_with_pool(run_batch: Callable[[range], Any], batches: list[range], workers: int, finish: Finish) -> None:
    """Work through the batches here. If that takes long, a pool starts on them from the other end.

    This process does whatever the pool has not delivered, so a worker that is slow, fails or dies costs only time.
    """
    futures: dict[range, Future] = {}
    pools = []

    def deliver(batch: range, future: Future) -> None:
        if future.exception() is None:
            finish(batch, future.result())

    def start_pool() -> None:
        with suppress(Exception):  # such as a job that cannot be pickled, or a process that may have no children
            packed = _pack(run_batch)
            fitting = usable_memory() // psutil.Process().memory_info().rss  # each grows as this one has
            size = int(min(workers, len(batches), fitting)) - 1
            pools.append(loky.ProcessPoolExecutor(size, timeout=ORPHAN_SECONDS, initializer=_start_worker))
            for batch in reversed(batches[1:]):
                futures[batch] = pools[0].submit(_run_packed, packed, batch)
                futures[batch].add_done_callback(partial(deliver, batch))

    timer = threading.Timer(START_POOL_AFTER_SECONDS, start_pool)
    seconds_a_batch = 0.0
    try:
        timer.start()
        for batch in batches:
            future = futures.get(batch)
            if future and future.running():
                wait([future], timeout=seconds_a_batch)
            if future and future.done() and future.exception() is None:
                finish(batch, future.result())
            else:
                began = time.monotonic()
                finish(batch, run_batch(batch))
                seconds_a_batch = time.monotonic() - began
    finally:
        timer.cancel()
        timer.join()
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _run_on_executor(
    executor: Executor, run_batch: Callable[[range], Any], batches: list[range], workers: int, finish: Finish
) -> None:
    """Submit every batch, and a second time if it raises. Lost workers are the executor's own concern."""
    try:
        packed = _pack(run_batch)
    except (TypeError, pickle.PicklingError) as error:
        raise HypertempoError(f"The job cannot be sent to an executor ({error}). Leave executor= out.") from error
    waiting, failed = deque(batches), set()
    running: dict[Future, range] = {}
    try:
        while waiting or running:
            while waiting and len(running) < max(workers, BYTES_IN_FLIGHT // len(packed)):
                batch = waiting.popleft()
                running[_submit(executor, _run_packed, packed, batch, uuid4().hex)] = batch
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in done:
                batch = running.pop(future)
                if future.cancelled():
                    raise _executor_lost("its runs were cancelled")
                if future.exception() is None or batch in failed:
                    finish(batch, future.result())
                else:
                    failed.add(batch)
                    waiting.appendleft(batch)
    finally:
        for future in running:
            future.cancel()


def _submit(executor: Executor, *call: Any) -> Future:
    try:
        return executor.submit(*call)
    except Exception as error:  # each kind of executor has its own way to say that it is gone
        raise _executor_lost(repr(error)) from error


def _executor_lost(reason: str) -> HypertempoError:
    return HypertempoError(f"The executor stopped working ({reason}). Restart it, or run on the local cores.")


def _run_batch(job: Job, limits: Budget, batch: range) -> list[Any]:
    token = _inside_job.set(True)
    try:
        with budget(seconds=limits.seconds, gigabytes=limits.gigabytes):
            return [job(index) for index in batch]
    finally:
        _inside_job.reset(token)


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
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


_unpack = lru_cache(maxsize=1)(pickle.loads)


def _run_packed(packed: bytes, batch: range, nonce: str = "") -> list[Any]:
    """Jobs travel as bytes, so that a lambda passes through executors that use plain pickle.

    Dask answers a call that it has seen with its earlier outcome, even a failure. `nonce` makes each call new.
    """
    return _unpack(packed)(batch)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
