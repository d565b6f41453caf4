import asyncio
import copy
import gc
import json
import operator
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

import jep
from jepkit import AlreadyRun, ApprovalRefused, ApprovalRequired, Attempts, JepError, Recorder
from jepkit.controls.approval.messages import Request
from jepkit.integrations.langgraph import JepkitCallbackHandler, interrupt_for_approval
from jepkit.integrations.langgraph.task import _SHARED
from tests.support.cli import jepkit
from tests.support.integrations import SECRET, audited, paths

EXAMPLE = Path(__file__).parents[3] / "examples" / "money_transfer.py"
ALICE, BOB, EVE = (jep.SigningKey.generate(kid=f"{name}#1") for name in ("alice", "bob", "eve"))


class State(TypedDict):
    got: Annotated[list, operator.add]


@pytest.fixture
def recorder(path):
    approvers = jep.Keys({key.kid: key.public_jwk() for key in (ALICE, BOB)})
    with Recorder(path, sync=False, approvers=approvers) as recorder:
        yield recorder


@pytest.fixture
def gated(recorder):
    def gated(function, people=1):
        trace = recorder.trace("bank", side_effect="mutates", requires_approval=people)
        return interrupt_for_approval(recorder)(trace(function))

    return gated


@pytest.fixture
def paid():
    return []


@pytest.fixture
def send(paid):
    def send(cents: int, password: str = SECRET):
        """Send money."""
        paid.append(cents)
        return Decimal(cents), f"with {password}"

    return send


class Thread:
    """A graph whose nodes all start at once."""

    def __init__(self, recorder, *nodes, state=State, is_async=False, **options):
        graph = StateGraph(state)
        for number, node in enumerate(nodes):
            graph.add_node(f"n{number}", node, **options).add_edge(START, f"n{number}")
        self.graph, self.is_async = graph.compile(InMemorySaver(), name="graph"), is_async
        handler = JepkitCallbackHandler(recorder, "bot")
        self.config = {"callbacks": [handler], "configurable": {"thread_id": "T"}}

    def run(self, given):
        invoke = self.graph.ainvoke if self.is_async else self.graph.invoke
        state = invoke(given, self.config)
        self.state = asyncio.run(state) if self.is_async else state
        self.pauses = self.state.get("__interrupt__", [])
        return self.pauses[0].value if self.pauses else None

    def start(self):
        return self.run({"got": []})

    def resume(self, value):
        return self.run(Command(resume=value))


def answer(request, key=ALICE, **options):
    return Request.read(request).answer(key, **options)


def tally(path):
    """The number of requests, the number of gated calls, and the codes of refusals."""
    whats = [event.what for event in audited(path)]
    return (
        sum(what["type"] == "jepkit.approval-request" for what in whats),
        sum("gate" in what and what["status"] == "started" for what in whats),
        [what["code"] for what in whats if what["type"] == "jepkit.refusal"],
    )


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("second", [1, 2])
def test_two_calls_and_a_question_in_one_node(recorder, gated, send, paid, path, second, is_async):
    send = gated(send)
    thread = Thread(
        recorder, lambda _: {"got": [send(1), interrupt("Why?"), send(second)]}, is_async=is_async
    )
    request = thread.start()
    assert SECRET not in request
    assert (thread.run(None), paid) == (request, [])
    assert (thread.resume(answer(request)), paid) == ("Why?", [1])
    later = thread.resume("Rent")
    assert (thread.resume(answer(request)), paid) == (later, [1])
    assert thread.resume(answer(later)) is None
    assert paid == [1, second]
    assert thread.state["got"] == [(1, f"with {SECRET}"), "Rent", (second, f"with {SECRET}")]
    assert type(thread.state["got"][0][0]) is Decimal
    assert tally(path) == (2, 2, [])
    assert paths(audited(path)).count("graph/n0/send") == 2
    gc.collect()
    assert not _SHARED


def test_parallel_branches(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, *[lambda _: {"got": [send(5), send(6)]}] * 2)
    thread.start()
    one, other = thread.pauses
    thread.resume({one.id: answer(other.value)})  # the other branch's token does not serve
    assert paid == []
    while thread.resume({pause.id: answer(pause.value) for pause in thread.pauses}):
        pass
    assert sorted(paid) == [5, 5, 6, 6]
    assert tally(path) == (4, 4, [])


def test_a_subgraph(recorder, gated, send, paid, path):
    send = gated(send)
    inner = StateGraph(State).add_node("pay", lambda _: {"got": [send(1), send(2)]})
    thread = Thread(recorder, inner.add_edge(START, "pay").compile())
    assert thread.resume(answer(thread.resume(answer(thread.start())))) is None
    assert (paid, tally(path)) == ([1, 2], (2, 2, []))


@pytest.mark.parametrize("kind", ["threads", "tasks", "threads of tasks"])
def test_a_tool_node_with_parallel_calls(recorder, gated, paid, path, kind):
    def slowly(cents: int, password: str):
        """Send money."""
        time.sleep(0.02)
        paid.append(cents)
        return f"sent {cents}", {"receipt": cents}

    async def later(cents: int, password: str):
        """Send money."""
        await asyncio.sleep(0.02)
        return slowly(cents, password)

    send = tool(gated(later if kind == "tasks" else slowly), response_format="content_and_artifact")
    thread = Thread(recorder, ToolNode([send]), state=MessagesState, is_async=kind != "threads")
    wanted = [
        {"name": send.name, "args": {"cents": cents, "password": SECRET}, "id": str(number)}
        for number, cents in enumerate([1, 2, 2, 3])
    ]
    request, asked = thread.run({"messages": [AIMessage("", tool_calls=wanted)]}), 0
    while request and (asked := asked + 1) < 9:
        request = thread.resume(answer(request))
    replies = [message.content for message in thread.state["messages"][1:]]
    assert replies == ["sent 1", "sent 2", "sent 2", "sent 3"]
    assert (asked, sorted(paid), tally(path)) == (4, [1, 2, 2, 3], (4, 4, []))


def test_bad_tokens_and_then_a_good_one(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, lambda _: {"got": [send(1), interrupt("Why?")]})
    request = thread.start()
    for bad in ("yes", True, answer(request, EVE), answer(request, EVE, reject=True)):
        assert (thread.resume(bad), paid) == (request, [])
    assert thread.resume(answer(request)) == "Why?"
    thread.resume("Rent")
    assert (paid, thread.state["got"][1]) == ([1], "Rent")
    codes = ["ERR_APPROVAL_MALFORMED"] * 2 + ["ERR_APPROVER_UNLISTED"] * 2
    assert tally(path) == (1, 1, codes)


def test_a_forged_edit_changes_nothing(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, lambda _: {"got": [send(1)]})
    request = thread.start()
    assert thread.resume(answer(request, EVE, edits={"cents": 999})) == request
    thread.resume(answer(request))
    assert (paid, tally(path)) == ([1], (1, 1, ["ERR_APPROVER_UNLISTED"]))


def test_a_redacted_result_is_not_passed_off_as_the_real_one(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, lambda _: {"got": [send(1), interrupt("Why?")]})
    request = thread.start()
    saver = thread.graph.checkpointer
    before = copy.deepcopy(saver.writes)
    thread.resume(answer(request))
    saver.writes = before  # as after a crash
    with pytest.raises(AlreadyRun) as earlier:
        thread.resume(answer(request))
    assert (earlier.value.status, paid, tally(path)[:2]) == ("success", [1], (1, 1))


def test_a_rejection_stands(recorder, gated, send, paid, path):
    send = gated(send)

    def node(state):
        with pytest.raises(ApprovalRefused) as refused:
            send(1)
        return {"got": [refused.value.code, interrupt("And now?")]}

    thread = Thread(recorder, node)
    request = thread.start()
    assert thread.resume([answer(request), answer(request, BOB, reject=True)]) == "And now?"
    thread.resume("Stop")
    assert (paid, thread.state["got"]) == ([], ["ERR_APPROVAL_REJECTED", "Stop"])
    assert tally(path)[:2] == (1, 0)


def test_a_tool_node_tells_the_model_of_a_rejection(recorder, gated, send, paid, path):
    node = ToolNode([tool(gated(send))], handle_tool_errors=ApprovalRefused)
    thread = Thread(recorder, node, state=MessagesState)
    wanted = {"name": "send", "args": {"cents": 1, "password": SECRET}, "id": "1"}
    request = thread.run({"messages": [AIMessage("", tool_calls=[wanted])]})
    thread.resume(answer(request, reject=True))
    assert "reject" in thread.state["messages"][-1].content
    assert (paid, tally(path)) == ([], (1, 0, ["ERR_APPROVAL_REJECTED"]))


def test_an_expired_request_is_renewed(recorder, gated, send, paid, path, monkeypatch):
    send, now = gated(send), time.time
    thread = Thread(recorder, lambda _: {"got": [send(1)]})
    token = answer(first := thread.start())
    monkeypatch.setattr(time, "time", lambda: now() + 2 * 86400)
    second = thread.resume(token)
    assert (second != first, paid) == (True, [])
    thread.resume(answer(second))
    assert (paid, tally(path)) == ([1], (2, 1, ["ERR_APPROVAL_EXPIRED"]))


def test_an_edit(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, lambda _: {"got": [send(900)[0], interrupt("Why?")]})
    thread.resume(answer(thread.start(), edits={"cents": 9}))
    thread.resume("Rent")
    assert (paid, thread.state["got"], tally(path)) == ([9], [9, "Rent"], (1, 1, []))


def test_two_approvers(recorder, gated, send, paid, path):
    send = gated(send, people=2)
    thread = Thread(recorder, lambda _: {"got": [send(1), send(2)]})
    request = thread.start()
    for key in (ALICE, ALICE, EVE):
        assert (thread.resume(answer(request, key)), paid) == (request, [])
    later = thread.resume(answer(request, BOB))
    assert paid == [1]
    assert thread.resume([answer(later, ALICE), answer(later, BOB)]) is None
    assert (paid, tally(path)[:2]) == ([1, 2], (2, 2))


def test_a_node_that_is_retried_after_the_effect(recorder, gated, send, paid, path):
    send, outages = gated(send), [ConnectionError()]

    def node(state):
        receipt = send(1)
        if outages:
            raise outages.pop()
        return {"got": [receipt]}

    thread = Thread(recorder, node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    assert thread.resume(answer(thread.start())) is None
    assert (paid, outages, tally(path)) == ([1], [], (1, 1, []))


def test_an_outage_at_the_gate_loses_no_token(recorder, send, paid, path):
    outages = []

    def reach(span):
        if outages:
            raise outages.pop()

    trace = recorder.trace("bank", requires_approval=True, before=[reach])
    send = interrupt_for_approval(recorder)(trace(send))
    thread = Thread(recorder, lambda _: {"got": [send(1)[0], interrupt("Why?")]})
    request = thread.start()
    outages.append(ConnectionError())
    with pytest.raises(ConnectionError):
        thread.resume(answer(request))
    assert thread.run(None) == "Why?"
    thread.resume("Rent")
    assert (paid, thread.state["got"], tally(path)) == ([1], [1, "Rent"], (1, 1, []))


def test_a_loop_asks_each_time_round(recorder, gated, send, paid, path):
    send = gated(send)
    thread = Thread(recorder, lambda _: Command(goto="n0", update={"got": [send(1)]}))
    token = answer(first := thread.start())
    assert thread.resume(token) == thread.resume(token) != first
    assert (paid, tally(path)[:2]) == ([1], (2, 1))


def test_outside_a_graph_and_inside_an_approved_call(recorder, gated, send, paid, path):
    send = gated(send)
    with pytest.raises(ApprovalRequired):
        send(1)
    outer = gated(lambda: send(1))
    thread = Thread(recorder, lambda _: {"got": [outer()]})
    with pytest.raises(JepError, match="cannot pause"):
        thread.resume(answer(thread.start()))
    assert (paid, tally(path)[1]) == ([], 1)


# The example, with one change that the test makes to it, in a new process each time.
CHANGES = {
    "none": ("", ""),
    "dies before the checkpoint": (
        "@tool\n",
        "def dying(function):\n"
        "    def call(payee: str, cents: int):\n"
        "        'Send money.'\n"
        "        function(payee, cents), __import__('os')._exit(9)\n"
        "    call.__name__ = 'transfer'\n"
        "    return call\n"
        "@tool\n@dying\n",
    ),
    "dies in the call": ('    return f"Sent', '    __import__("os")._exit(9)\n    return f"Sent'),
    "only carries on": ('{"messages": [("user"', 'None and {"messages": [("user"'),
}


class Bank:
    def __init__(self, folder):
        self.folder = folder
        made = jepkit("keygen", "--kid", "alice#1", "--out", "alice.key", cwd=folder)
        (folder / "approvers.json").write_text(made.out)
        (folder / "request.json").write_text(self.run().stdout)

    def run(self, *arguments, change="none", status=0):
        source = EXAMPLE.read_text().replace("$2,500.", f"$2,500. My pin: {SECRET}")
        assert CHANGES[change][0] in source
        command = [sys.executable, "-c", source.replace(*CHANGES[change]), *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def approve(self, *options):
        command = ["approve", "request.json", "--key", "alice.key", "--yes", *options]
        (self.folder / "token.txt").write_text(jepkit(*command, cwd=self.folder).out)

    def outcome(self):
        jepkit("verify", "audit.db", "--approvers", "approvers.json", cwd=self.folder)
        book = self.folder / "transfers.txt"
        transfers = book.read_text().splitlines() if book.exists() else []
        return transfers, *tally(self.folder / "audit.db")[:2]


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def test_the_example_across_a_restart(bank, path):
    view = json.loads((bank.folder / "request.json").read_text())["view"]
    assert view["arguments"] == {"payee": "ACME", "cents": 250_000}
    bank.approve()
    for _ in range(2):
        assert bank.run("token.txt").stdout == "Sent 250000 cents to ACME.\n"
    assert bank.outcome() == (["ACME 250000"], 1, 1)
    assert "pay_invoice/tools/transfer/transfer" in paths(audited(path))


def test_the_example_rejected(bank):
    bank.approve("--reject")
    assert "rejected" in bank.run("token.txt").stdout
    assert bank.outcome() == ([], 1, 0)


@pytest.mark.parametrize("again", [["token.txt"], []])
def test_a_crash_between_the_effect_and_the_checkpoint(bank, again):
    bank.approve("--edit", "cents=100")
    bank.run("token.txt", change="dies before the checkpoint", status=9)
    assert bank.run(*again, change="only carries on").stdout == "Sent 100 cents to ACME.\n"
    assert bank.outcome() == (["ACME 100"], 1, 1)


def test_a_crash_in_the_call_is_neither_repeated_nor_called_a_success(bank):
    bank.approve()
    bank.run("token.txt", change="dies in the call", status=9)
    assert "AlreadyRun" in bank.run("token.txt", status=1).stderr
    assert bank.outcome() == (["ACME 250000"], 1, 1)


def test_a_function_without_a_gate_is_refused_rather_than_run(recorder, send):
    for function in send, recorder.trace("bank")(send):
        with pytest.raises(TypeError, match="requires_approval=True"):
            interrupt_for_approval(recorder)(function)


def test_a_pause_inside_a_bounded_loop_is_no_failed_attempt(recorder, gated, send, paid):
    send, escalated = gated(send), []

    def node(_):
        loop = {"limit": 2, "escalate_to": "ann", "on_exhausted": escalated.append}
        for attempt in Attempts(recorder, "bot", "pay", **loop):
            with attempt:
                send(1)

    thread = Thread(recorder, node)
    assert thread.resume(answer(thread.start())) is None
    assert (paid, escalated) == ([1], [])


def test_a_configuration_takes_the_tools_as_langchain_has_them(recorder, gated, send):
    first = recorder.configure("bot", tools=[tool(gated(send))])
    assert first == recorder.configure("bot", tools=[tool(send)])
    assert first != recorder.configure("bot", tools=[tool(send, description="Send more.")])
