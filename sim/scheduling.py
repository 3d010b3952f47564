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
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from multiprocessing.util import Finalize
from queue import SimpleQueue
from typing import Any

import cloudpickle
import loky
import psutil
from tqdm import tqdm

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.progress import progress

# Work that ends sooner is not worth another process, which takes a second or two to start.
WORTH_STARTING_SECONDS = 3
# Each trip to another process waits several times for this one's interpreter lock, so it takes this much work.
TRIP_SECONDS = 0.3
POLL_SECONDS = 0.05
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
    if only_idle := workers is None:  # the cores are already taken if this is itself a job
        workers = 1 if getattr(_inside, "job", False) else loky.cpu_count()
    workers = whole_number("workers", workers)
    size = math.ceil(count / max(MIN_BATCHES, BATCHES_PER_WORKER * workers))
    batches = [range(first, min(first + size, count)) for first in range(0, count, size)]
    with progress("runs", count) as bar:
        work = _Work(job, batches, bar.update)
        if executor is not None:
            work.hand_over(executor, workers)
        work.do_locally(workers, only_idle)
    return [result for batch in batches for result in work.done[batch]]


def _run(job: Job, batch: Iterable[int]) -> list[Any]:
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


def _run_packed(packed: bytes, batch: Iterable[int]) -> list[Any]:
    """Jobs travel as bytes, so that a lambda passes through executors that use plain pickle."""
    return _run(_unpack(packed), batch)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind


def _idle_cores() -> int:
    return round((psutil.cpu_count() or 1) * (1 - psutil.cpu_percent(interval=TRIP_SECONDS) / 100))


class _Pool:
    """The other local processes, which all calls share."""

    executor: Any = None
    seconds_worked = 0.0  # spent on earlier calls, so that many short ones start it too

    @classmethod
    def get(cls, size: int) -> Any:
        is_first = cls.executor is None
        cls.executor = loky.get_reusable_executor(size, timeout=IDLE_SECONDS, initializer=_start_worker)
        if is_first:
            # loky waits for busy workers before `atexit` runs. It sets that hook on first use, and ours must follow.
            cls.executor.submit(int)
            threading._register_atexit(cls.stop)  # type: ignore[attr-defined]
            Finalize(None, cls.stop, exitpriority=100)  # a multiprocessing child joins its own children sooner still
        return cls.executor

    @classmethod
    def stop(cls) -> None:
        if cls.executor is not None:
            cls.executor.shutdown(wait=False, kill_workers=True)


class _Work:
    def __init__(self, job: Job, batches: list[range], advance: Callable[[int], Any]) -> None:
        self.job, self.advance, self.batches = job, advance, batches
        self.waiting = deque(batches)
        self.done: dict[range, list[Any]] = {}
        self.stopped = threading.Event()
        self.began, self.done_here, self.away = time.monotonic(), 0, set[range]()

    def finish(self, batch: range, results: list[Any]) -> None:
        if self.done.setdefault(batch, results) is results:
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

    def do_locally(self, workers: int, only_idle: bool) -> None:
        """Work here at once, and let other processes join in when they are ready."""
        self.began = idle_since = time.monotonic()
        if min(workers, len(self.waiting)) > 1:
            threading.Thread(target=self._recruit, args=(workers - 1, only_idle), daemon=True).start()
        try:
            while len(self.done) < len(self.batches):
                # A process that is slower than this one would have been is not waited for.
                patience = (idle_since - self.began) / max(self.done_here, 1) * math.ceil(len(self.away) / workers)
                batches = self._take(1)
                if not batches and time.monotonic() > idle_since + patience:
                    batches = [batch for batch in self.batches if batch not in self.done][-1:]
                for batch in batches:
                    self.finish(batch, _run(self.job, batch))
                    self.done_here += 1
                    idle_since = idle_since if batch in self.away else time.monotonic()
                if not batches:
                    time.sleep(0.002)
        finally:
            self.stopped.set()
            _Pool.seconds_worked += time.monotonic() - self.began
            if self.away and (len(self.done) < len(self.batches) or self._pace() > TRIP_SECONDS):
                _Pool.stop()

    def _take(self, count: int) -> list[range]:
        taken: list[range] = []
        with suppress(IndexError):
            while len(taken) < count and not self.stopped.is_set():
                taken.append(self.waiting.popleft())
        return taken

    def _pace(self) -> float:
        """The seconds that a batch takes here."""
        return (time.monotonic() - self.began) / (self.done_here + 1)

    def _is_worth_help(self) -> bool:
        # The first batch also imports and compiles, so it predicts little until it has taken long.
        elapsed = time.monotonic() - self.began
        ahead = self._pace() * len(self.waiting) if elapsed > WORTH_STARTING_SECONDS / 3 else 0
        return _Pool.seconds_worked + elapsed + ahead > WORTH_STARTING_SECONDS

    def _recruit(self, pool_size: int, only_idle: bool) -> None:
        """Start helpers once they are worth it. On a busy machine they would only slow this process down."""
        helpers = 0
        while helpers < 1:
            if self.stopped.wait(POLL_SECONDS):
                return
            if self._is_worth_help():
                room = psutil.virtual_memory().available // psutil.Process().memory_info().rss  # each grows alike
                helpers = min(_idle_cores() if only_idle else pool_size, pool_size, len(self.waiting), room)
        with suppress(TypeError, pickle.PicklingError):  # a job that cannot travel runs here alone
            packed = _pack(self.job)
            for _ in range(helpers):
                threading.Thread(target=self._feed, args=(packed, pool_size), daemon=True).start()

    def _feed(self, packed: bytes, pool_size: int) -> None:
        """Keep one other process busy. The first, empty trip lets it import before it holds any work."""
        for _ in range(ATTEMPTS):
            batches: list[range] = []
            try:
                while not self.stopped.is_set():
                    self.away.update(batches)
                    trip = [index for batch in batches for index in batch]
                    results = iter(_Pool.get(pool_size).submit(_run_packed, packed, trip).result())
                    self.away.difference_update(batches)
                    for batch in batches:
                        self.finish(batch, list(islice(results, len(batch))))
                    share = min(TRIP_SECONDS / self._pace(), len(self.waiting) / (2 * pool_size + 2))
                    if not (batches := self._take(max(int(share), 1))):
                        break
                return
            except BaseException as error:
                self.away.difference_update(batches)
                self.waiting.extendleft(batches)
                if not isinstance(error, BrokenExecutor):
                    return
