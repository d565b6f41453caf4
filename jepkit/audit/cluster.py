"""Checking events on a Dask cluster, whose workers the verdict then trusts."""

import asyncio
import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any, TypeVar

from jep.errors import JepError
from jep.extras import needs_extra

with needs_extra("dask"):
    from distributed import Client, Security
    from distributed.comm.core import connect

Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 3
PATIENCE_SECONDS = 30
"""How long a scheduler may be silent, or have no worker, as when it is replacing one."""

_VERSION = version("jepkit")


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor for `Options`. Raises `JepError` if the cluster is out of reach or fails."""
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller's may be running a loop already
            thread.submit(asyncio.run, _greet(address)).result()
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:  # Dask has no base class for its errors
        cause = str(error) or f"no answer in {CONNECT_SECONDS} s"
        raise JepError(f"cannot reach the Dask scheduler at {address}: {cause}") from None
    with _without_tracebacks():
        try:
            with _failing_clearly():
                executor = _Cluster(client)
            try:
                yield executor
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
        finally:
            with suppress(OSError):
                client.close()


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Dask logs some when it loses its scheduler, which we report in one line."""

    def is_news(record: logging.LogRecord) -> bool:
        return not record.exc_info

    with ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed.client", "distributed.batched")):
            log.addFilter(is_news)
            stack.callback(log.removeFilter, is_news)
        yield


async def _greet(address: str) -> None:
    """A `Client` waits for ever on a port that accepts the connection and then says nothing."""
    async with asyncio.timeout(CONNECT_SECONDS):
        arguments = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        connection = await connect(address, **arguments)  # type: ignore[no-untyped-call]
        await connection.close()


class _Cluster(ThreadPoolExecutor):
    """Each thread sees one batch through. Dask's own executor waits for ever for a worker."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._await_worker()
        threads = client.nthreads(callback_timeout=PATIENCE_SECONDS)
        super().__init__(2 * sum(threads.values()))  # one at work, one on its way

    def submit(self, fn: Callable[..., Outcome], /, *args: Any, **kwargs: Any) -> Future[Outcome]:
        # As bytes, so that Dask does not search every event for tasks of its own.
        return super().submit(self._run_remotely, pickle.dumps((fn, args, kwargs)))

    def _run_remotely(self, call: bytes) -> Any:
        with _failing_clearly():
            future = self._client.submit(_run, _VERSION, call, pure=False)
            while True:
                with suppress(TimeoutError):
                    if failure := future.exception(timeout=1):
                        break
                    return pickle.loads(future.result(timeout=PATIENCE_SECONDS))
                self._await_worker()
            raise failure

    def _await_worker(self) -> None:
        try:  # its own `timeout` does not cover a scheduler that has stopped answering
            self._client.sync(self._client.wait_for_workers, 1, callback_timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise JepError(
                f"for {PATIENCE_SECONDS} s the Dask scheduler has had no worker or given no "
                "answer, so there is no verdict"
            ) from None


def _run(wanted: str, call: bytes) -> bytes:
    if wanted != _VERSION:
        raise JepError(f"a Dask worker has jepkit {_VERSION}, and this is {wanted}")
    function, args, kwargs = pickle.loads(call)
    return pickle.dumps(function(*args, **kwargs))


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except JepError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise JepError(f"the Dask cluster failed, so there is no verdict ({cause})") from error
