"""Distribute the chunks of a batch among threads. NumPy releases the GIL while it computes."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (threadpoolctl finds only a BLAS library that is already loaded)
lazy from threadpoolctl import LibController, ThreadpoolController

MAX_DEFAULT_THREADS = 4  # additional threads would only wait for the GIL
LOAD_AVERAGE_PATH = Path("/proc/loadavg")  # on Linux, this includes the number of runnable threads

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
# The exceptions of the enclosing `map_in_threads` call. Any exception cancels the remaining work.
_errors: ContextVar[list[BaseException]] = ContextVar("errors")


def count_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def limit_threads(jobs: int | None) -> Iterator[None]:
    """Limit `map_in_threads` to `jobs` threads, and BLAS to one, inside the block.

    If `jobs` is None, the enclosing limit remains in effect.
    """
    token = _thread_limit.set(jobs or _thread_limit.get())
    try:
        with single_threaded_blas:
            yield
    finally:
        _thread_limit.reset(token)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return `function(item)` for each of `items`, in order, computed on several threads.

    The calling thread is one of them, and nested calls run serially. The first exception cancels
    the remaining items, and is raised once the other threads have stopped.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    errors = _errors.get([])
    pending_indices = deque(range(len(items)))  # popleft is atomic, even without the GIL

    def process_pending_items() -> None:
        _errors.set(errors)
        try:
            with limit_threads(1):  # on each thread, because a BLAS limit may be thread-local
                while not errors:
                    try:
                        index = pending_indices.popleft()
                    except IndexError:
                        return
                    results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)

    thread_count = min(_thread_limit.get() or _choose_thread_count(), count_cores(), len(items))
    try:
        with _run_in_workers(process_pending_items, thread_count - 1):
            copy_context().run(process_pending_items)
    except BaseException as error:  # Ctrl-C while starting the workers or waiting for them
        errors.append(error)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def raise_if_cancelled() -> None:
    """Raise the exception that cancelled the enclosing `map_in_threads` call, if there is one.

    Long-running work must call this periodically, because only the main thread receives Ctrl-C.
    """
    if errors := _errors.get(None):
        raise errors[0]


@contextmanager
def _run_in_workers(task: Callable[[], None], worker_count: int) -> Iterator[None]:
    """Submit `task` to a new pool `worker_count` times, and wait for it after the block."""
    executor = None
    # No worker can start once the main thread has exited. The caller then does all the work.
    with suppress(RuntimeError):
        if worker_count:
            executor = ThreadPoolExecutor(worker_count, thread_name_prefix="hopcli")
            for _ in range(worker_count):
                executor.submit(copy_context().run, task)
    yield
    if executor:
        executor.shutdown()


def _choose_thread_count() -> int:
    """Return the default thread count: the calling thread, plus one thread per idle core.

    Any more would be preempted, and a thread that is preempted with the GIL stalls all others.
    """
    try:
        load_fields = LOAD_AVERAGE_PATH.read_text().split()
    except OSError:
        return MAX_DEFAULT_THREADS
    runnable_count = int(load_fields[3].partition("/")[0])  # includes the calling thread
    # That count is system-wide, so compare it with all cores and not only this process's.
    idle_core_count = max((os.cpu_count() or 1) - runnable_count, 0)
    return min(idle_core_count + 1, MAX_DEFAULT_THREADS)


class _BlasLimit:
    """A reference-counted limit of one thread on the BLAS libraries of one scope.

    `is_thread_local` selects either the libraries with a per-thread setting or all the others.
    """

    def __init__(self, is_thread_local: bool) -> None:
        self._is_thread_local = is_thread_local
        self._reference_count = 0
        self._original_counts: list[tuple[LibController, int]] = []

    def acquire_reference(self) -> None:
        """Add a reference. The first one applies the limit."""
        if not self._reference_count:
            libraries = _find_blas_libraries(self._is_thread_local)
            self._original_counts = [(library, library.num_threads) for library in libraries]
            for library in libraries:
                _set_blas_threads(library, 1)
        self._reference_count += 1

    def release_reference(self) -> None:
        """Remove a reference. The last one restores the original thread counts."""
        self._reference_count -= 1
        if not self._reference_count:
            for library, thread_count in self._original_counts:
                _set_blas_threads(library, thread_count)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.blas_limit = _BlasLimit(is_thread_local=True)


class _SingleThreadedBlas:
    """A reentrant, thread-safe context manager that limits BLAS to one thread.

    BLAS's own threads change the last bits of a sum, and busy-wait on the cores long afterward.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process_limit = _BlasLimit(is_thread_local=False)
        self._thread_state = _ThreadState()

    def __enter__(self) -> None:
        with self._lock:
            self._process_limit.acquire_reference()
            self._thread_state.blas_limit.acquire_reference()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._thread_state.blas_limit.release_reference()
            self._process_limit.release_reference()


single_threaded_blas = _SingleThreadedBlas()


@cache
def _get_blas_controller() -> ThreadpoolController:
    """Return the controller of the loaded BLAS libraries, which takes milliseconds to create."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _find_blas_libraries(is_thread_local: bool) -> list[LibController]:
    """Return the BLAS libraries whose thread count is per thread, or else the process-wide ones."""
    return [
        library
        for library in _get_blas_controller().lib_controllers
        if _has_thread_local_limit(library) == is_thread_local
    ]


def _has_thread_local_limit(library: LibController) -> bool:
    """Return whether threadpoolctl sets the thread count of `library` only for the caller."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _set_blas_threads(library: LibController, thread_count: int) -> None:
    """Set the `thread_count` of `library`, from any thread."""
    if library.internal_api != "openblas":
        library.set_num_threads(thread_count)
        return
    # threadpoolctl ignores all threads but the first to set OpenBLAS's count. Here the thread that
    # restores the count may be another, so take control first and do not retain it.
    library.clear_controlling_thread(force=True)
    library.set_num_threads(thread_count)
    library.clear_controlling_thread()
