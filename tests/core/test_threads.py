"""Test that threads do not change results, stop on errors, and restore the BLAS thread count."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import hopcli
from hopcli.core import threads

TIMEOUT_SECONDS = 10


@pytest.fixture
def started_threads(monkeypatch):
    """Simulate three cores, and return a list that records each thread that starts."""
    recorded = []
    original_start = threading.Thread.start

    def start_and_record(thread):
        recorded.append(thread)
        original_start(thread)

    monkeypatch.setattr(threads, "count_cores", lambda: 3)
    monkeypatch.setattr(threading.Thread, "start", start_and_record)
    return recorded


@pytest.fixture
def get_blas_threads():
    """Set BLAS to two threads, and return a function that gets the set of its thread counts."""
    controller = threads._get_blas_controller()
    assert controller.lib_controllers, "threadpoolctl found no BLAS library"

    def get_thread_counts():
        return {library.num_threads for library in controller.lib_controllers}

    with controller.limit(limits=2):
        assert get_thread_counts() == {2}
        yield get_thread_counts


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (None, {}),
        ("hebb", {}),
        ("projection", {"update": "steepest"}),
        ("projection", {"temperature": 0.2, "max_steps": 2}),
        ("dense", {}),
    ],
)
def test_recall_is_independent_of_thread_count(started_threads, model, digits, rule, options):
    model = hopcli.store(digits, rule=rule) if rule else model
    probes = hopcli.corrupt(digits, 0.25, seed=0, count=900)
    started_threads.clear()
    serial = model.recall(probes, jobs=1, **options)
    serial_rows = serial.rows
    assert not started_threads
    parallel = model.recall(probes, jobs=3, **options)
    assert started_threads
    assert np.array_equal(serial.states, parallel.states)
    assert serial_rows == parallel.rows
    assert not any(thread.is_alive() for thread in started_threads)


def test_corruption_is_independent_of_thread_count(started_threads, digits):
    clean = np.tile(digits, (2_000, 1, 1))
    with threads.limit_threads(1):
        serial = hopcli.corrupt(clean, 0.2, seed=0, shift=1)
    assert np.array_equal(hopcli.corrupt(clean, 0.2, seed=0, shift=1), serial)


def test_small_batch_starts_no_threads(started_threads, digits):
    assert len(hopcli.recall(hopcli.corrupt(digits, 0.2, seed=0, count=30)).results) == 300
    assert not started_threads


def test_each_item_is_processed_once_and_results_keep_their_order(started_threads):
    processed = []

    def record_item(item):
        processed.append(item)
        return -item

    with threads.limit_threads(3):
        results = threads.map_in_threads(record_item, range(20_000))
    assert results == [-item for item in range(20_000)]
    assert sorted(processed) == list(range(20_000))


def test_exception_reaches_caller_and_blas_is_restored(started_threads, get_blas_threads):
    with pytest.raises(ZeroDivisionError):
        threads.map_in_threads(lambda item: 1 // item, [3, 2, 1, 0, 5])
    assert get_blas_threads() == {2}
    assert threads.map_in_threads(lambda _: get_blas_threads(), [0, 1]) == [{1}, {1}]
    assert get_blas_threads() == {2}


def test_small_recall_uses_one_blas_thread(model, digits, get_blas_threads):
    observed = []
    hopcli.recall(digits, model=model, progress=lambda *_: observed.append(get_blas_threads()))
    assert observed == [{1}]
    assert get_blas_threads() == {2}


def test_blas_is_restored_by_last_thread_to_exit(get_blas_threads):
    limit = threads.single_threaded_blas
    with ThreadPoolExecutor(1) as other_thread:
        with limit:
            other_thread.submit(limit.__enter__).result()
        thread_counts = other_thread.submit(get_blas_threads).result()
        other_thread.submit(limit.__exit__).result()
    assert thread_counts == {1}
    assert get_blas_threads() == {2}


class FakeMkl(threading.local):
    """A library controller whose thread count is thread-local, like that of MKL."""

    internal_api = "mkl"
    num_threads = 8

    def set_num_threads(self, thread_count):
        self.num_threads = thread_count


def test_thread_local_blas_is_limited_on_every_worker(started_threads, monkeypatch):
    library = FakeMkl()
    controller = ThreadpoolController()
    controller.lib_controllers = [library]
    monkeypatch.setattr(threads, "_get_blas_controller", lambda: controller)
    monkeypatch.setattr(threads, "_find_blas_libraries", threads._find_blas_libraries.__wrapped__)
    barrier = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def get_thread_count(_):
        barrier.wait()
        return library.num_threads

    with threads.limit_threads(3):
        assert threads.map_in_threads(get_thread_count, range(3)) == [1, 1, 1]
    assert library.num_threads == 8


@pytest.mark.parametrize(
    ("runnable_count", "worker_count"), [(1, 2), (2, 1), (3, 0), (9, 0), (None, 2)]
)
def test_default_thread_count_uses_only_idle_cores(
    started_threads, monkeypatch, tmp_path, runnable_count, worker_count
):
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 3)
    monkeypatch.setattr(threads, "LOAD_AVERAGE_PATH", tmp_path / "loadavg")
    if runnable_count:
        threads.LOAD_AVERAGE_PATH.write_text(f"0.42 1.40 1.39 {runnable_count}/181 4096\n")
    # The barrier keeps each worker busy, so that the pool cannot reuse one.
    barrier = threading.Barrier(worker_count + 1, timeout=TIMEOUT_SECONDS)

    def wait_and_negate(item):
        barrier.wait()
        return -item

    assert threads.map_in_threads(wait_and_negate, range(6)) == [0, -1, -2, -3, -4, -5]
    assert len(started_threads) == worker_count


def test_keyboard_interrupt_cancels_other_threads(started_threads, model, digits):
    worker_started = threading.Event()
    finished = []

    def interrupt_or_recall(_):
        if threading.current_thread() is threading.main_thread():
            worker_started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        worker_started.set()
        finished.append(model.recall(digits, temperature=5, max_steps=100_000))

    with pytest.raises(KeyboardInterrupt), threads.limit_threads(2):
        threads.map_in_threads(interrupt_or_recall, [0, 1])
    assert started_threads
    assert not finished


def test_map_in_threads_works_after_main_thread_exits():
    script = """if True:
        import threading
        from hopcli.core import threads

        def map_after_exit():
            threading.main_thread().join()
            threads.count_cores = lambda: 2
            with threads.limit_threads(2):
                print(threads.map_in_threads(abs, [-1, -2]))

        threading.Thread(target=map_after_exit).start()
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[1, 2]\n", result.stderr
