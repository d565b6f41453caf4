import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cli import jepkit
from tests.support.controls import run_example


def calling(id):
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    return {"content": None, "tool_calls": [{"id": id, "type": "function", "function": function}]}


REFUSAL = {"content": None, "refusal": "I cannot help with that."}
SCRIPT = {  # for each question, the replies in turn
    "capital": [{"content": "Paris."}, {"content": " paris"}],
    "product": [{"content": "381"}, {"content": "391"}, {"content": "391"}],
    "colour": [{"content": "Blue"}, {"content": "Green"}, {"content": "blue."}],
    "weather": [calling("call_1"), calling("call_2")],
    "refused": [REFUSAL, REFUSAL, {"content": "Here it is."}],
}


@pytest.fixture
def requests(monkeypatch):
    """A chat completions server on loopback. The value is the requests that it gets."""
    seen, replies = [], {question: iter(each) for question, each in SCRIPT.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(asked := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            message = {"role": "assistant"} | next(replies[asked["messages"][0]["content"]])
            usage = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
            completion = {
                "id": "chatcmpl-1",
                "object": "chat.completion",
                "created": 1,
                "model": asked["model"] + "-2026",
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": usage | {"cost": 0.02} if asked["model"] == "large" else usage,
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(completion).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CHEAP_MODEL", "small")
        monkeypatch.setenv("STRONG_MODEL", "large")
        yield seen
        server.shutdown()


def test_the_router_through_the_openai_client(path, requests):
    assert run_example("model_tiers", path, *SCRIPT).splitlines() == [
        "cheap: Paris.",
        "strong: 391",
        "strong: blue.",
        "cheap: None",
        "strong: Here it is.",
    ]
    assert [each["temperature"] for each in requests] == [1.0] * 13
    stats = jepkit("stats", path, "--json").json
    escalations = stats["escalations"]
    assert (escalations["calls"], escalations["changed"], escalations["cost"]) == (3, 2, 0.06)
    spent = {e["name"]: (e["input_tokens"], e["cost"], e["unpriced"]) for e in stats["by_model"]}
    assert spent == {"large-2026": (30, 0.06, 0), "small-2026": (100, 0, 10)}
    assert "2 changed the answer" in jepkit("stats", path).out
    jepkit("verify", path)
