"""A gate that the agent cannot walk around, since the tool lives in another process.

jepkit keygen --kid alice#1 --out alice.jwk > approvers.json
python examples/tool_server.py audit.db approvers.json 8700
curl -s --json '{"arguments": {"order": "A-17", "cents": 2500}}' 127.0.0.1:8700 > request.json
TOKEN=$(jepkit approve request.json --key alice.jwk)
curl -s --json '{"arguments": {"order": "A-17", "cents": 2500}, "tokens": ["'$TOKEN'"]}' \
    127.0.0.1:8700

Run it as a user of its own, who alone can reach the ledger, JEPKIT_HOME, approvers.json and the
payment service's credentials. The agent gets the address and nothing else.
"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jepkit import AlreadyRun, ApprovalRefused, ApprovalRequired, RateLimited, Recorder

MAX_BODY = 1 << 16

recorder = Recorder(sys.argv[1], approvers=sys.argv[2])
recorder.declare_scope(
    recorded=["refunds, with their requests, approvals and refusals"],
    not_recorded=["the agent's own reasoning", "malformed HTTP requests"],
)


@recorder.trace(
    agent="billing",
    kind="tool",
    side_effect="mutates",
    requires_approval=True,
    rate_limit="10/hour",
)
def refund(order: str, cents: int) -> str:
    return f"refunded {cents} cents on {order}"


def serve(call: dict) -> tuple[HTTPStatus, str]:
    try:
        with recorder.approval(*call.get("tokens", ()), key=call.get("key")) as given:
            return HTTPStatus.OK, json.dumps({"result": refund(**call["arguments"] | given.edits)})
    except ApprovalRefused as refusal:
        return HTTPStatus.FORBIDDEN, json.dumps({"error": str(refusal), "code": refusal.code})
    except ApprovalRequired as pending:
        return HTTPStatus.ACCEPTED, pending.request
    except AlreadyRun as earlier:
        return HTTPStatus.CONFLICT, json.dumps({"error": str(earlier), "status": earlier.status})
    except RateLimited as limited:
        return HTTPStatus.TOO_MANY_REQUESTS, json.dumps({"error": str(limited)})


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            size = int(self.headers["Content-Length"])
            if not 0 <= size <= MAX_BODY or self.headers.get_content_type() != "application/json":
                raise ValueError
            status, body = serve(json.loads(self.rfile.read(size)))
        except (ValueError, TypeError, KeyError, AttributeError):
            status, body = HTTPStatus.BAD_REQUEST, json.dumps({"error": "the call is malformed"})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Handler) as server:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
