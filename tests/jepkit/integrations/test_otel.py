import gc
import json
import os
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import set_span_in_context
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel

from jepkit import Recorder
from jepkit.integrations.otel import JepkitSpanProcessor
from tests.support import require
from tests.support.cli import jepkit
from tests.support.integrations import API_KEY, SECRET, audited, ends, linked, paths, starts

AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner"}
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
USAGE = {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}


def tool(name):
    arguments = json.dumps({"password": SECRET})
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return attributes | {"gen_ai.tool.call.arguments": arguments}


class Traced:
    def __init__(self, recorder, **options):
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.processor = JepkitSpanProcessor(recorder, **options)
        self.provider.add_span_processor(self.processor)
        self.tracer = self.provider.get_tracer("test")

    def span(self, attributes=None):
        return self.tracer.start_as_current_span(f"span {API_KEY}", attributes=attributes)

    def leaf(self, attributes):
        with self.span(attributes):
            pass

    def events(self, path):
        assert self.provider.force_flush()
        return audited(path)


@pytest.fixture
def otel(recorder):
    return Traced(recorder, side_effects={"log_in": "mutates"})


def tokens(events):
    return sum(event.what.get("input_tokens", 0) for event in events)


def pydantic_agent(otel, **settings):
    agent = Agent(TestModel(), name="support")
    agent.instrument = InstrumentationSettings(tracer_provider=otel.provider, **settings)
    return agent


def test_a_pydantic_ai_run(otel, path):
    agent = pydantic_agent(otel)

    @agent.tool_plain
    def log_in(user: str) -> dict:
        return {"greeting": "welcome", "password": SECRET}

    result = agent.run_sync(f"Log in with {API_KEY}")
    events = otel.events(path)
    assert paths(events) == [
        "invoke_agent",
        "invoke_agent/chat",
        "invoke_agent/chat",
        "invoke_agent/log_in",
    ]
    assert {event.fields["who"] for event in events} == {"support"}
    assert {event.what["engagement"] for event in events} == {result.conversation_id}
    assert all(event.what["after_the_fact"] for event in events)
    asked = ends(events, "chat")
    assert {(e.what["type"], e.what["model"]) for e in asked} == {("jepkit.model", "test")}
    assert tokens(events) == tokens(asked) == result.usage.input_tokens > 0
    assert sum(e.what["output_tokens"] for e in asked) == result.usage.output_tokens
    prompt = starts(events, "chat")[0].value("input")
    assert prompt[0]["parts"][0]["content"] == "Log in with [REDACTED]"
    [end] = ends(events, "log_in")
    assert (end.what["actor_kind"], end.what["side_effect"]) == ("tool", "mutates")
    assert end.value("output") == {"greeting": "welcome", "password": "[REDACTED]"}
    assert jepkit("verify", path, "--json").json["status"] == "valid"


def test_a_pydantic_ai_tool_fails(otel, path):
    agent = pydantic_agent(otel)

    @agent.tool_plain
    def log_in(user: str) -> str:
        raise PermissionError(f"{API_KEY} is revoked")

    with pytest.raises(PermissionError):
        agent.run_sync("Log in")
    events = otel.events(path)
    [inner], [outer] = ends(events, "log_in"), ends(events, "invoke_agent")
    assert (inner.what["status"], inner.what["error_type"]) == ("failed", "PermissionError")
    assert inner.value("error")["message"] == "[REDACTED] is revoked"
    assert linked(events, outer, "caused-by") == ["log_in"]


def test_other_spans_lie_between_and_attributes_come_late(otel, path):
    with otel.span({"http.route": "/"}), otel.span() as agent:
        agent.set_attributes(AGENT)
        with otel.span(), otel.span(tool("log_in")), otel.span({"db.system": "sqlite"}):
            otel.leaf(CHAT)
    assert paths(otel.events(path)) == [
        "invoke_agent",
        "invoke_agent/log_in",
        "invoke_agent/log_in/chat",
    ]


def test_older_names_and_times(otel, path):
    old = {
        "gen_ai.system": "openai",
        "gen_ai.request.model": "small",
        "gen_ai.response.model": "small-0613",
        "gen_ai.usage.prompt_tokens": 11,
        "gen_ai.usage.completion_tokens": 4,
        "gen_ai.prompt": json.dumps([{"headers": json.dumps({"name": "pin", "value": SECRET})}]),
        "gen_ai.completion.0.content": f"use {SECRET}",
    }
    span = otel.tracer.start_span("x", attributes=old, start_time=1_700_000_000 * 10**9)
    span.add_event("gen_ai.user.message", {"content": f"hello {API_KEY}"})
    span.end(1_700_000_002 * 10**9)
    start, end = otel.events(path)
    assert (start.fields["when"], end.fields["when"]) == (1_700_000_000, 1_700_000_002)
    reported = [end.what[name] for name in ("model", "input_tokens", "output_tokens")]
    assert (reported, end.what["duration_us"]) == (["small-0613", 11, 4], 2_000_000)
    assert end.value("span")["attributes"]["gen_ai.completion.0.content"] == "use [REDACTED]"
    assert end.value("span")["events"][0]["attributes"] == {"content": "hello [REDACTED]"}


def test_usage_counts_once(otel, path):
    with otel.span(AGENT | {"gen_ai.usage.input_tokens": 14}):
        otel.leaf(CHAT | USAGE)
        with otel.span(CHAT | USAGE):  # the framework's span around the client library's
            otel.leaf(CHAT | USAGE)
    assert tokens(otel.events(path)) == 14
    otel.leaf(AGENT | USAGE)  # a remote agent, whose model calls are out of sight
    assert tokens(otel.events(path)) == 21


def test_odd_attributes_do_not_stand_in_clear(otel, path):
    odd = {"gen_ai.usage.input_tokens": API_KEY, "gen_ai.usage.output_tokens": float("nan")}
    otel.leaf(CHAT | odd | {"gen_ai.input.messages": f'[{{"password": "{SECRET}'})
    otel.leaf(CHAT | {"gen_ai.output.messages": "[" * 5000, "gen_ai.agent.name": ""})
    otel.leaf(tool("get_password") | {"gen_ai.tool.call.result": "hunter"})
    events = otel.events(path)
    assert paths(events) == ["chat", "chat", "get_password"]
    assert not any("input_tokens" in e.what or "output_tokens" in e.what for e in events)
    assert events[-1].value("output") == "[REDACTED]"


def test_a_traced_call_gives_its_place_and_labels(otel, recorder, path):
    with recorder.trace("app", "serve", engagement="T-1", capture="digest"):
        otel.leaf(tool("log_in") | {"gen_ai.conversation.id": "c"})
    events = otel.events(path)
    assert paths(events) == ["serve", "serve/log_in"]
    assert {event.what["engagement"] for event in events} == {"T-1"}
    assert "value" not in starts(events, "log_in")[0].evidence["input"]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_tree_ended_in_any_order(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("tree") / "audit.db"
    with Recorder(path, sync=False) as recorder:
        otel, spans, expected = Traced(recorder), [(None, "")], []
        for number in range(data.draw(st.integers(1, 8))):
            parent, place = data.draw(st.sampled_from(spans))
            attributes = tool(f"t{number}") if data.draw(st.booleans()) else {}
            if attributes:
                expected.append(place := f"{place}/t{number}".lstrip("/"))
            span = otel.tracer.start_span("x", set_span_in_context(parent), attributes=attributes)
            spans.append((span, place))
        for span, _ in data.draw(st.permutations(spans[1:])):
            span.end()
    events = audited(path)  # closing the recorder flushed the processor
    assert paths(events) == sorted(expected)
    assert len(events) == 2 * len(expected)


def test_a_busy_ledger_blocks_nothing_and_overflow_is_recorded(recorder, path):
    otel, busy, done = Traced(recorder, max_queue=5), threading.Event(), threading.Event()

    def occupy():
        with recorder.ledger.transaction():
            busy.set()
            done.wait(60)

    holder = threading.Thread(target=occupy)
    holder.start()
    busy.wait()
    with otel.span(tool("log_in")):
        for _ in range(50):
            otel.leaf(CHAT)
    flushed = otel.provider.force_flush(50)
    done.set()
    holder.join()
    assert not flushed
    events = otel.events(path)
    assert len(ends(events, "chat")) == 4
    assert len(ends(events, "log_in")) == 1
    assert sum(e.what["dropped"] for e in events if e.what["type"] == "jepkit.gap") == 46


def test_a_span_that_cannot_be_written_is_counted(otel, recorder, path):
    otel.leaf(CHAT | {"gen_ai.agent.name": recorder.ledger.origin})
    otel.leaf(tool("log_in"))
    events = otel.events(path)
    assert [e.what["dropped"] for e in events if e.what["type"] == "jepkit.gap"] == [1]
    assert ends(events, "log_in")


def test_spans_after_closing_raise_nothing(otel, recorder, path, caplog):
    recorder.close()
    otel.leaf(tool("log_in"))
    assert not otel.provider.force_flush()
    assert "the recorder is closed" in caplog.text
    assert audited(path) == []


def test_nothing_is_kept_of_old_spans(otel, path):
    for _ in range(20):
        otel.leaf(tool("log_in"))
        otel.tracer.start_span("never ended")
    otel.events(path)
    gc.collect()
    assert len(otel.processor._nodes) == 0


PROGRAM = f"""
import atexit, multiprocessing, sys
from opentelemetry.sdk.trace import TracerProvider
def record():
    global recorder, Processor
    from jepkit import Recorder
    from jepkit.integrations.otel import JepkitSpanProcessor as Processor
    recorder = Recorder(sys.argv[1], sync=False)
if sys.argv[2] == "recorder first":
    record()
provider = TracerProvider()
if sys.argv[2] != "recorder first":
    record()
provider.add_span_processor(Processor(recorder))
span = provider.get_tracer("test").start_as_current_span
def work():
    for _ in range(20):
        with span("x", attributes={tool("log_in")}):
            pass
with span("x", attributes={AGENT}):
    work()
    if sys.argv[2] == "fork":
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
atexit.register(work)
"""


@pytest.mark.parametrize("case", ["recorder first", "provider first", "fork"])
def test_nothing_is_lost_or_doubled_at_exit(path, case):
    require(case != "fork" or hasattr(os, "fork"), "fork")
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, path, case]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    events, inner = audited(path), 40 if case == "fork" else 20
    assert paths(events) == ["invoke_agent"] + ["invoke_agent/log_in"] * inner + ["log_in"] * 20
    assert len(events) == 2 * (1 + inner + 20)
