"""Run indexed tasks in this process, in worker processes or on a Dask cluster."""

import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any
lazy from pkgutil import resolve_name
lazy from subprocess import PIPE, Popen

from hopcli.core.errors import HopcliError, emit_warning, import_extra
from hopcli.core.threads import count_cores, limit_threads
from hopcli.core.version import VERSION

SERIAL_WARMUP_SECONDS = 0.1  # how long tasks run serially before the remaining time is estimated
MIN_PARALLEL_SECONDS = 1.0  # the remaining time above which starting processes pays off
CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 30
TLS_SCHEMES = ("tls://", "wss://")
TLS_SETTINGS = "ca-file, client.cert and client.key under distributed.comm.tls in Dask's config"
WORKER_ENVIRONMENT = frozendict(
    OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1"
)


def run_tasks[Result](
    task: Callable[[int], Result],
    task_count: int,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Generator[Result]:
    """Yield `task(index)` for each index below `task_count`, in order. `task` must be picklable.

    With `scheduler`, the address of a Dask scheduler, the tasks run on its cluster. Otherwise they
    start in this process, and move to `jobs` processes (None for all cores) if enough work remains.
    """
    if scheduler is not None:
        yield from _run_on_cluster(task, task_count, scheduler)
        return
    jobs = min(jobs or count_cores(), count_cores())
    elapsed_seconds = 0.0
    last_task_seconds = 0.0  # the best estimate for the next tasks, which grow with the load
    for index in range(task_count):
        remaining_count = task_count - index
        process_count = min(jobs, remaining_count)
        if (
            process_count > 1
            and elapsed_seconds > SERIAL_WARMUP_SECONDS
            and last_task_seconds * remaining_count > MIN_PARALLEL_SECONDS
        ):
            yield from _run_in_processes(task, range(index, task_count), process_count)
            return
        start_time = time.perf_counter()
        with limit_threads(jobs):
            result = task(index)
        last_task_seconds = time.perf_counter() - start_time
        elapsed_seconds += last_task_seconds
        yield result


def _run_in_processes[Result](
    task: Callable[[int], Result], indices: range, process_count: int
) -> Iterator[Result]:
    """Assign `indices` round-robin to workers, which run ahead until their pipes are full.

    `multiprocessing` would import the caller's script again, and cannot set a worker's environment.
    Threads are slower than one core for small networks and at a temperature, where a task makes
    many short NumPy calls.
    """
    command = [sys.executable, "-P", "-c", f"from {__name__} import run_worker; run_worker()"]
    python_path = os.pathsep.join(path or os.curdir for path in sys.path)
    environment = {**os.environ, **WORKER_ENVIRONMENT, "PYTHONPATH": python_path}
    with ExitStack() as stack:
        workers: list[Any] = []
        for _ in range(process_count):
            # In a new session the worker does not receive Ctrl-C, which the caller handles.
            process = Popen(
                command, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True
            )
            workers.append(stack.enter_context(process))
            stack.callback(process.kill)
        try:
            for offset, worker in enumerate(workers):
                with worker.stdin:
                    pickle.dump((task, indices[offset::process_count]), worker.stdin)
            for offset in range(len(indices)):
                result = pickle.load(workers[offset % process_count].stdout)
                if isinstance(result, Exception):
                    raise result
                yield result
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            raise HopcliError("a worker was killed; if memory ran out, lower `jobs`") from None


def run_worker() -> None:
    """Read a pickled task and its indices from stdin, and pickle each result to stdout.

    This is the entry point of a worker process. It also exits if the parent closes the pipe.
    """
    result_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a task's own output, from Python or from C, must not corrupt the results
    sys.stdout = sys.stderr
    try:
        task, indices = pickle.load(sys.stdin.buffer)
        for index in indices:
            try:
                with limit_threads(1):
                    result = task(index)
            except (HopcliError, MemoryError) as error:
                result = error
            pickle.dump(result, result_pipe)
            result_pipe.flush()
    except EOFError, BrokenPipeError:
        os._exit(0)


def _run_on_cluster[Result](
    task: Callable[[int], Result], task_count: int, address: str
) -> Iterator[Result]:
    """Yield the results of `task` in order, computed by the Dask cluster at `address`."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except Exception:  # each of Dask's transports raises its own types for a bad configuration
        hint = "start one with `dask scheduler`"
        if address.startswith(TLS_SCHEMES):
            hint = f"check that it is running, and set {TLS_SETTINGS}"
        raise HopcliError(f"cannot connect to a Dask scheduler at {address}; {hint}") from None
    cluster_errors = distributed.KilledWorker, distributed.CancelledError, ImportError, OSError
    with client:
        try:
            _wait_for_workers(client, address)
            # Unlike scattered data, a submitted call is computed again if its worker dies.
            remote_task = client.submit(pickle.loads, distributed.protocol.pickle.dumps(task))
            max_pending = max(4 * sum(client.nthreads().values()), 64)  # bounds the memory in use
            pending: deque[Any] = deque()
            for index in range(task_count + max_pending):
                if index < task_count:
                    pending.append(client.submit(_run_with_version, remote_task, index))
                if index >= max_pending and pending:
                    version, result = _wait_for_result(pending.popleft(), client, address)
                    _check_worker_version(version)
                    yield result
        except cluster_errors as error:
            raise HopcliError(
                f"Dask failed ({type(error).__name__}); "
                "check that the cluster is running this version of hopcli"
            ) from None


def _wait_for_result(future: Any, client: Any, address: str) -> Any:
    """Return the result of `future`, or raise HopcliError if the cluster loses all its workers.

    A plain wait could block forever: even a finished result is lost with the worker that holds it.
    """
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=1)
        _wait_for_workers(client, address)


def _wait_for_workers(client: Any, address: str) -> None:
    """Wait until the scheduler at `address` has a worker, and check the cluster's versions."""
    if not client.nthreads():
        emit_warning(f"The scheduler has no workers; waiting {WORKER_TIMEOUT_SECONDS} s for one.")
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise HopcliError(
                f"the scheduler has no workers; start some with `dask worker {address}`"
            ) from None
    # Neither request contains bytecode, which would crash another version of Python.
    _check_python_versions(client.get_versions())
    versions = client.run(resolve_name, "hopcli:__version__", on_error="return")
    for version in versions.values():
        if isinstance(version, OSError):  # from a worker that has just disconnected
            continue
        if isinstance(version, Exception):
            raise HopcliError(
                f"a worker cannot import hopcli ({version}); install {VERSION} on every machine"
            )
        _check_worker_version(version)


def _check_python_versions(versions: Mapping[str, Any]) -> None:
    """Raise HopcliError unless all of Dask's `versions` have this minor version of Python."""
    expected = f"{sys.version_info.major}.{sys.version_info.minor}"
    nodes = [("a worker", worker) for worker in versions["workers"].values()]
    for role, node in [*nodes, ("the scheduler", versions["scheduler"])]:
        actual = ".".join(node["host"]["python"].split(".")[:2])
        if actual != expected:
            raise HopcliError(
                f"{role} has Python {actual}, but this process has {expected}; "
                "use the same version on every machine"
            )


def _run_with_version[Result](task: Callable[[int], Result], index: int) -> tuple[str, Result]:
    """Return the worker's version with `task(index)`, since a worker may join at any time."""
    return VERSION, task(index)


def _check_worker_version(version: object) -> None:
    """Raise HopcliError unless a worker's `version` of hopcli is that of this process."""
    if version != VERSION:
        raise HopcliError(
            f"a worker has hopcli {version}, but this process has {VERSION}; "
            "install the same version on every machine"
        )
