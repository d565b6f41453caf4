"""One HTTP POST to a server that is not trusted: bounded in time and size, with no redirects."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import NamedTuple

import httpx

from jep.errors import JepError

# A proxy's loopback is not ours.
_NEVER_PROXIED = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


class Unreachable(JepError):
    """No whole answer came, so trying again may help."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def origin(url: str) -> str:
    """The part of a URL that is safe to show: credentials may be in any of the rest."""
    address = _parse(url)
    return f"{address.scheme}://{address.netloc.decode()}"


def post(url: str, body: bytes, *, content_type: str, timeout: float, limit: int) -> Reply:
    """Return the answer, whatever its status. A user and password in `url` go as Basic auth.

    Raises Unreachable if the exchange fails or outlasts `timeout` seconds, and JepError for an
    unusable URL or a body that is compressed or over `limit` bytes.
    """
    address, server = _parse(url), origin(url)
    outcome: Future[Reply] = Future()

    def exchange(client: httpx.Client) -> None:
        try:
            # httpx logs the URL, so the credentials travel apart from it.
            with client.stream("POST", address.copy_with(userinfo=b""), content=body) as response:
                content = _read(response, limit, server)
            outcome.set_result(Reply(response.status_code, response.headers, content))
        except Exception as error:
            outcome.set_exception(error)

    # httpx times each read, which stops neither a server that drips bytes nor a slow resolver.
    # So the exchange has a thread of its own, and closing the client ends it.
    with _client(address, content_type, timeout) as client:
        threading.Thread(target=exchange, args=(client,), name="jep-post", daemon=True).start()
        try:
            return outcome.result(timeout)
        except (TimeoutError, httpx.TimeoutException):
            reason = f"no whole answer within {timeout:.3g} s"
        except httpx.NetworkError as error:
            reason = str(error)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            reason = f"the exchange failed ({type(error).__name__})"  # Its text may quote the URL.
    raise Unreachable(f"could not reach {server}: {reason}")


def _parse(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        # An unescaped / ? or # in a password would turn the start of it into the host.
        misplaced = b"@" in address.raw_path or "@" in address.fragment
        usable = address.scheme in ("http", "https") and address.host and not misplaced
        if usable and 0 <= (address.port or 0) <= 65535:
            return address
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise JepError(
        "the URL must look like http(s)://[user:password@]host[:port]/path, "
        "with any other @, and any / ? or # in a password, percent-encoded"
    )


def _client(address: httpx.URL, content_type: str, timeout: float) -> httpx.Client:
    try:
        return httpx.Client(
            auth=(address.username, address.password) if address.userinfo else None,
            headers={"Content-Type": content_type, "Accept-Encoding": "identity"},
            mounts=_NEVER_PROXIED,
            timeout=timeout,
        )
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise JepError(
            f"the environment's proxy or SSL_CERT settings are unusable ({type(error).__name__})"
        ) from None


def _read(response: httpx.Response, limit: int, server: str) -> bytes:
    if response.headers.get("content-encoding", "").lower() not in ("", "identity"):
        raise JepError(f"{server} sent a compressed answer, which was not asked for")
    content = bytearray()
    for chunk in response.iter_raw():
        content += chunk
        if len(content) > limit:
            raise JepError(f"{server} sent an answer of over {limit} bytes")
    return bytes(content)
