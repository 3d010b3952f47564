"""Running numbered jobs on local cores or any executor, without losing one."""

import math
import pickle
import signal
import site
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

import cloudpickle
import loky

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.progress import progress

# Work that ends sooner is not worth starting other processes for.
HEAD_START_SECONDS = 0.5
IDLE_SECONDS = 300
BATCHES_PER_WORKER = 16
MIN_BATCHES = 256
ATTEMPTS = 3
# Each batch carries a copy of the models, so only this much is handed to an executor at a time.
BYTES_IN_FLIGHT = 2**29

Job = Callable[[int], Any]

_inside = threading.local()


def run_jobs(job: Job, count: int, *, workers: int | None, executor: Executor | None) -> list[Any]:
    """``[job(i) for i in range(count)]``, wherever the jobs run.

    Whatever other processes fail to deliver is done in this one, so an error in a job is raised here
    with its own traceback.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise HypertempoError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if workers is None:  # the cores are already taken if this is itself a job
        workers = 1 if getattr(_inside, "job", False) else loky.cpu_count()
    workers = whole_number("workers", workers)
    size = math.ceil(count / max(MIN_BATCHES, BATCHES_PER_WORKER * workers))
    batches = [range(first, min(first + size, count)) for first in range(0, count, size)]
    with progress("runs", count) as bar:
        work = _Work(job, batches, bar.update)
        if executor is not None:
            work.hand_over(executor, workers)
        work.do_locally(workers)
    return [result for batch in batches for result in work.done[batch]]


def _run(job: Job, batch: range) -> list[Any]:
    outer, _inside.job = getattr(_inside, "job", False), True
    try:
        return [job(index) for index in batch]
    finally:
        _inside.job = outer


def _pack(job: Job) -> bytes:
    """Pickle a job with the user's own modules inside it: a worker may lack them, or hold an older version."""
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
        return cloudpickle.dumps(job)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


_unpack = lru_cache(maxsize=1)(pickle.loads)


def _run_packed(packed: bytes, batch: range) -> list[Any]:
    """Jobs travel as bytes, so that a lambda passes through executors that use plain pickle."""
    return _run(_unpack(packed), batch)


def _local_pool(size: int) -> Any:
    ignore_ctrl_c = signal.SIGINT, signal.SIG_IGN
    return loky.get_reusable_executor(size, timeout=IDLE_SECONDS, initializer=signal.signal, initargs=ignore_ctrl_c)


class _Work:
    def __init__(self, job: Job, batches: list[range], advance: Callable[[int], Any]) -> None:
        self.job, self.advance, self.total = job, advance, len(batches)
        self.waiting = deque(batches)
        self.done: dict[range, list[Any]] = {}
        self.stopped = threading.Event()
        self.pool: Any = None

    def finish(self, batch: range, results: list[Any]) -> None:
        self.done[batch] = results
        self.advance(len(batch))

    def hand_over(self, executor: Executor, workers: int) -> None:
        """Run every batch on `executor`. Those that it loses again and again stay waiting."""
        try:
            packed = _pack(self.job)
        except (TypeError, pickle.PicklingError) as error:
            raise HypertempoError(f"The job cannot be sent to an executor ({error}). Leave executor= out.") from error
        running: dict[Future, range] = {}
        finished: SimpleQueue[Future] = SimpleQueue()
        attempts: Counter[range] = Counter()
        failure: BaseException | None = None
        try:
            while running or (self.waiting and not failure):
                if self.waiting and not failure and len(running) < max(workers, BYTES_IN_FLIGHT // len(packed)):
                    try:
                        future = executor.submit(_run_packed, packed, self.waiting[0])
                    except Exception as error:  # each kind of executor has its own way to say that it is gone
                        failure = error
                    else:
                        running[future] = self.waiting.popleft()
                        future.add_done_callback(finished.put)
                    continue
                future = finished.get()
                batch = running.pop(future)
                if not future.cancelled() and future.exception() is None:
                    self.finish(batch, future.result())
                    continue
                attempts[batch] += 1
                self.waiting.appendleft(batch)
                if attempts[batch] == ATTEMPTS:
                    failure = RuntimeError("cancelled") if future.cancelled() else future.exception()
                    break
        finally:
            for future, batch in running.items():
                future.cancel()
                self.waiting.append(batch)
        if failure:
            batch = self.waiting.popleft()
            self.finish(batch, _run(self.job, batch))  # raises if the fault is the job's
            warnings.warn(f"The executor failed ({failure!r}), so the remaining runs are done here.", stacklevel=4)

    def do_locally(self, workers: int) -> None:
        """Work here at once, and let other processes join in when they are ready."""
        helpers = min(workers, len(self.waiting)) - 1
        if helpers > 0:
            threading.Thread(target=self._recruit, args=(workers - 1, helpers), daemon=True).start()
        try:
            while len(self.done) < self.total:
                if batch := self._next():
                    self.finish(batch, _run(self.job, batch))
                else:
                    time.sleep(0.002)
        except BaseException:
            self.stopped.set()
            if self.pool is not None:
                self.pool.shutdown(wait=False, kill_workers=True)
            raise
        finally:
            self.stopped.set()

    def _next(self) -> range | None:
        with suppress(IndexError):
            return None if self.stopped.is_set() else self.waiting.popleft()
        return None

    def _recruit(self, pool_size: int, helpers: int) -> None:
        if self.stopped.wait(HEAD_START_SECONDS):
            return
        with suppress(TypeError, pickle.PicklingError):  # a job that cannot travel runs here alone
            packed = _pack(self.job)
            for _ in range(helpers):
                threading.Thread(target=self._feed, args=(packed, pool_size), daemon=True).start()

    def _feed(self, packed: bytes, pool_size: int) -> None:
        """Keep one other process busy. The first, empty batch lets it import before it holds any work."""
        for _ in range(ATTEMPTS):
            batch: range | None = range(0)
            try:
                while batch is not None and not self.stopped.is_set():
                    self.pool = _local_pool(pool_size)
                    results = self.pool.submit(_run_packed, packed, batch).result()
                    if batch:
                        self.finish(batch, results)
                    batch = self._next()
                if batch is None:
                    return
            except BaseException as error:
                if batch:
                    self.waiting.appendleft(batch)
                if not isinstance(error, BrokenExecutor):
                    return
