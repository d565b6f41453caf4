"""Serving the pages on loopback, to whoever knows the secret in their address."""

import os
import secrets
import socket
import sys
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from hjs.sealed import Classification
from jep.errors import JepError
from jepkit.viewer import pages
from jepkit.viewer.rendering import POLICY, render
from jepkit.viewer.watch import Reading, Watch

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Allow": "GET, HEAD",
}
_OF_ONE_EVENT = {"events": ("event", pages.event), "decisions": ("decision", pages.decision)}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise JepError(f"cannot listen on {HOST}:{port}: {cause}") from None


def serve(
    listener: socket.socket,
    watch: Watch,
    up_to: Classification | None,
    announce: Callable[[str], object],
) -> None:
    """Until interrupted. With `up_to`, pages show evidence of at most that classification."""
    viewer = _Viewer(watch, up_to, f"{HOST}:{listener.getsockname()[1]}")
    # A page gives up the interpreter at each query, and would wait 5 ms behind a verification.
    sys.setswitchinterval(0.0001)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        viewer,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="critical",  # a log of requests would hold the secret
        access_log=False,
        server_header=False,
        proxy_headers=False,
    )
    announce(f"http://{viewer.authority}/{viewer.secret}/")
    uvicorn.Server(config).run([listener])


class _Viewer:
    def __init__(self, watch: Watch, up_to: Classification | None, authority: str) -> None:
        self._watch, self._up_to = watch, up_to
        self.authority, self.secret = authority, secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            response = self._refusal(request) or await run_in_threadpool(self._answer, request)
        except Exception as error:  # its message and traceback could hold evidence
            print(f"jepkit: a page failed with {type(error).__name__}", file=sys.stderr)
            response = PlainTextResponse("This page failed. `jepkit verify` gives a verdict.", 500)
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        if request.headers.get("host") not in (self.authority, self.authority.removesuffix(":80")):
            return PlainTextResponse(f"This viewer answers only at {self.authority}.", 403)
        offered = request.scope["path"][1:].partition("/")[0]
        if not secrets.compare_digest(offered.encode(), self.secret.encode()):
            return PlainTextResponse("Open the whole address that `jepkit view` printed.", 403)
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("This viewer only shows pages.", 405)
        return None

    def _answer(self, request: Request) -> Response:
        show = partial(render, live=True, up_to=self._up_to, href=self._href)
        try:
            with self._watch.reading() as reading:
                status, template, page = self._page(request, reading)
                return HTMLResponse(show(template, reading=reading, page=page), status)
        except JepError as error:
            status, template, page = _problem(503, "There is no verdict", error)
            return HTMLResponse(show(template, reading=None, page=page), status)

    def _page(self, request: Request, reading: Reading) -> tuple[int, str, pages.Page]:
        route, _, name = request.scope["path"][len(self.secret) + 2 :].partition("/")
        if not (route or name):
            try:
                return 200, "front", pages.front(reading, pages.Query(request.query_params))
            except JepError as error:
                return _problem(400, "That filter cannot be used", error)
        if route == "totals" and not name:
            return 200, "totals", pages.totals(reading)
        if route not in _OF_ONE_EVENT or not reading.source:
            return _problem(404, "Not found", "there is no such page")
        template, gather = _OF_ONE_EVENT[route]
        try:
            item = reading.source.named(name or request.query_params.get("name", ""))
        except JepError as error:
            return _problem(404, "Not found", error)
        page = partial(gather, reading.source, reading.verdict.findings, item.position)
        unopened = None
        if self._up_to and request.method == "GET":
            try:
                return 200, template, page(self._up_to)
            except JepError as error:  # a reading that cannot be recorded does not take place
                unopened = str(error)
        try:
            return 200, template, page() | {"unopened": unopened}
        except JepError as error:
            return _problem(409, "This cannot be shown", error)

    def _href(self, page: str, position: int | None = None) -> str:
        return f"/{self.secret}/{page}" + ("" if position is None else f"/{position}")


def _problem(status: int, title: str, cause: object) -> tuple[int, str, pages.Page]:
    return status, "problem", {"title": title, "cause": str(cause)}
