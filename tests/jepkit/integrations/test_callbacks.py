import asyncio
import gc
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

from jepkit import JepError
from jepkit.integrations.langgraph import JepkitCallbackHandler
from tests.support.cli import jepkit
from tests.support.integrations import API_KEY, SECRET, audited, ends, linked, paths, starts


class State(TypedDict):
    seen: Annotated[list, operator.add]
    password: str


GIVEN = {"seen": [], "password": SECRET}


def step(state):
    return {"seen": [1]}


def chain(*nodes, **options):
    graph = StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0][0])
    return graph.compile(name="graph", **options)


async def drain(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda graph, *given: graph.invoke(*given),
    "stream": lambda graph, *given: list(graph.stream(*given)),
    "ainvoke": lambda graph, *given: asyncio.run(graph.ainvoke(*given)),
    "astream": lambda graph, *given: asyncio.run(drain(graph.astream(*given))),
}


@pytest.fixture(params=WAYS)
def run(request):
    return WAYS[request.param]


@pytest.fixture
def handler(recorder):
    return JepkitCallbackHandler(recorder, "bot", side_effects={"log_in": "mutates"})


@pytest.fixture
def config(handler):
    return {"callbacks": [handler], "configurable": {"thread_id": "T-1"}}


@pytest.fixture
def look(recorder):
    return recorder.trace("reader", "look", side_effect="read_only")(lambda value=None: value)


def agent(*tools):
    usage = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}
    reported = {"usage_metadata": usage, "response_metadata": {"model_name": "small-1"}}
    wanted = [{"name": t.name, "args": {"password": SECRET}, "id": t.name} for t in tools]
    replies = [AIMessage("", tool_calls=wanted, **reported), AIMessage("Done", **reported)]
    model = GenericFakeChatModel(messages=iter(replies))
    graph = StateGraph(MessagesState)
    graph.add_node("think", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools)).add_conditional_edges("think", tools_condition)
    return graph.add_edge(START, "think").add_edge("tools", "think").compile(name="graph")


def test_an_agent(run, config, look, path):
    @tool
    def log_in(password: str) -> str:
        """Log in."""
        return look(f"welcome, {password}")

    run(agent(log_in), {"messages": [("user", f"a private wish {API_KEY}")]}, config)
    events = audited(path)
    assert paths(events) == [
        "graph",
        *["graph/think"] * 2,
        *["graph/think/ask"] * 2,
        "graph/tools",
        "graph/tools/log_in",
        "graph/tools/log_in/look",
    ]
    assert {event.what["engagement"] for event in events} == {"T-1"}
    for end in ends(events, "ask"):
        reported = [end.what[name] for name in ("type", "model", "input_tokens", "output_tokens")]
        assert reported == ["jepkit.model", "small-1", 9, 2]
    assert ends(events, "ask")[1].value("output")["content"] == "Done"
    [end] = ends(events, "log_in")
    assert (end.what["side_effect"], end.value("output")) == ("mutates", "welcome, [REDACTED]")
    assert linked(events, starts(events, "tools")[0], "depends-on") == ["think"]
    assert "a private wish" not in str([event.evidence for event in events])


def test_prompts_are_stored_when_asked_in_a_plain_chain(recorder, path):
    handler = JepkitCallbackHandler(recorder, "bot", store_prompts=True)
    pipeline = ChatPromptTemplate.from_template("Use {password}") | FakeListLLM(responses=["no"])
    with recorder.context(engagement="mine"):
        pipeline.invoke(GIVEN, {"callbacks": [handler], "metadata": {"thread_id": "T-1"}})
    events = audited(path)
    assert paths(events) == ["RunnableSequence", "RunnableSequence/ask"]
    assert starts(events, "ask")[0].value("input") == "Human: Use [REDACTED]"
    assert {event.what["engagement"] for event in events} == {"mine"}
    assert jepkit("verify", path, "--json").json["status"] == "valid"


def test_branches_joins_and_subgraphs(run, config, look, path):
    def looking(state):
        look(state)

    graph = StateGraph(State).add_edge(START, "a")
    for name in ("a", "b2", "join", "reduce"):
        graph.add_node(name, step)
    graph.add_node("b", looking).add_node("c", chain(("inner", looking))).add_node("map", looking)
    graph.add_edge("a", "b").add_edge("a", "c").add_edge("b", "b2").add_edge(["b2", "c"], "join")
    graph.add_conditional_edges("join", lambda state: [Send("map", state)] * 2)
    run(graph.add_edge("map", "reduce").compile(name="g"), GIVEN, config)
    events = audited(path)
    places = "a b b/look b2 c c/inner c/inner/look join map map map/look map/look reduce"
    assert paths(events) == ["g", *(f"g/{place}" for place in places.split())]
    needs = {e.what["action"]: linked(events, e, "depends-on") for e in starts(events)}
    assert {name: needed for name, needed in needs.items() if needed} == {
        "b": ["a"],
        "c": ["a"],
        "join": ["b2", "c"],
        "map": ["join"],
        "reduce": ["map", "map"],
    }
    assert linked(events, starts(events, "b2")[0], "context-for") == ["b", "c"]


def test_concurrent_runs_share_a_handler(handler, look, path):
    async def wait(state):
        await asyncio.sleep(0.01)
        look(state["seen"][0])

    async def main():
        graph = chain(("wait", wait)).with_config(callbacks=[handler])
        await asyncio.gather(
            *(
                graph.ainvoke(GIVEN | {"seen": [n]}, {"configurable": {"thread_id": n}})
                for n in "xyz"
            )
        )
        look("after")

    asyncio.run(main())
    events = audited(path)
    assert paths(events).count("graph/wait/look") == 3
    looks = {e.value("output"): e.what.get("engagement") for e in ends(events, "look")}
    assert looks == {"x": "x", "y": "y", "z": "z", "after": None}


def test_blocks_and_runs_nest_both_ways(run, recorder, config, look, path):
    def decide(state):
        with recorder.decision("bot", "choose"):
            FakeListLLM(responses=["A"]).invoke("Which?")
            look()
        look()

    with recorder.trace("app", "serve"):
        run(chain(("decide", decide)), GIVEN, config)
        look()
    inner = ["", "/choose", "/choose/ask", "/choose/look", "/look"]
    expected = ["serve", "serve/graph", *(f"serve/graph/decide{p}" for p in inner), "serve/look"]
    assert paths(audited(path)) == expected


def test_streamed_tokens_and_their_consumer(config, look, path):
    model = GenericFakeChatModel(messages=iter([f"the key is {API_KEY}"]))
    graph = chain(("talk", lambda state: {"seen": [model.invoke("Key?")]}))
    pieces = [look(len(p.content)) for p, _ in graph.stream(GIVEN, config, stream_mode="messages")]
    events = audited(path)
    assert len(pieces) > 3
    assert paths(events) == ["graph", "graph/talk", "graph/talk/ask", *["look"] * len(pieces)]
    assert ends(events, "ask")[0].value("output")["content"] == "the key is [REDACTED]"


def test_a_failure_is_traced_to_its_tool(run, config, path):
    @tool
    def log_in(password: str) -> str:
        """Log in."""
        raise PermissionError(f"{password} is wrong")

    with pytest.raises(PermissionError):
        run(agent(log_in), {"messages": ["go"]}, config)
    events = audited(path)
    assert ends(events, "log_in")[0].value("error")["message"] == "[REDACTED] is wrong"
    assert linked(events, ends(events, "tools")[0], "caused-by") == ["log_in"]
    assert linked(events, ends(events, "graph")[0], "caused-by") == ["tools"]


def test_an_error_that_a_tool_handles_is_still_a_failure(config, path):
    @tool
    def log_in(password: str) -> str:
        """Log in."""
        raise ToolException(f"{password} is wrong")

    log_in.handle_tool_error = True
    agent(log_in).invoke({"messages": ["go"]}, config)
    events = audited(path)
    assert [e.what["action"] for e in events if e.what["status"] == "failed"] == ["log_in"]


def test_an_interrupt_is_no_failure(run, config, path):
    inner = chain(("ask", lambda state: {"seen": [interrupt(state["password"])]}))
    graph = chain(("outer", inner), checkpointer=InMemorySaver())
    run(graph, GIVEN, config)
    run(graph, Command(resume="yes"), config)
    events = audited(path)
    for action in ("graph", "outer", "ask"):
        outcomes = [(e.what["status"], e.what.get("interrupted")) for e in ends(events, action)]
        assert outcomes == [("cancelled", True), ("success", None)], action


def test_a_breakpoint_and_a_command_to_the_parent(config, path):
    inner = chain(("leave", lambda state: Command(graph=Command.PARENT, goto="last")))
    graph = chain(
        ("outer", inner), ("last", step), checkpointer=InMemorySaver(), interrupt_before=["last"]
    )
    graph.invoke(GIVEN, config)
    outcomes = [(e.what["action"], e.what["status"]) for e in audited(path)[3:]]
    assert outcomes == [("leave", "success"), ("outer", "success"), ("graph", "cancelled")]


def test_tasks_and_retrievers(config, path):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(f"key: {API_KEY}")]

    @task
    def fetch(query):
        return len(Shelf().invoke(query))

    @entrypoint()
    def flow(given):
        return fetch("keys").result()

    assert flow.invoke(GIVEN, config) == 1
    events = audited(path)
    assert paths(events)[-1] == "LangGraph/flow/fetch/Shelf"
    assert ends(events, "Shelf")[0].value("output")[0]["page_content"] == "key: [REDACTED]"


def test_a_tool_does_not_run_unrecorded(run, recorder, config, path):
    ran = []

    @tool
    def log_in(password: str) -> None:
        """Log in."""
        ran.append(password)

    def node(state):
        recorder.close()
        log_in.invoke({"password": SECRET})

    with pytest.raises(JepError, match="closed"):
        run(chain(("node", node)), GIVEN, config)
    assert not ran
    assert paths(audited(path)) == ["graph", "graph/node"]


def test_nothing_is_kept_of_runs_that_were_given_up(handler, config, path):
    class Slow(GenericFakeChatModel):
        async def _agenerate(self, *args, **kwargs):
            asked.set()
            await asyncio.sleep(60)

    async def think(state):
        await Slow(messages=iter([])).ainvoke("Well?")

    async def main():
        running = asyncio.create_task(chain(("think", think)).ainvoke(GIVEN, config))
        await asked.wait()
        running.cancel()
        await asyncio.wait([running])

    asked = asyncio.Event()
    asyncio.run(main())
    next(chain(("a", step), ("b", step)).stream(GIVEN, config))
    gc.collect()
    assert len(handler._runs) == 0
    assert [end.what["status"] for end in ends(audited(path), "graph")] == ["cancelled"] * 2


def test_a_misspelt_side_effect_is_refused_at_once(recorder):
    with pytest.raises(ValueError, match="side_effect must be one of"):
        JepkitCallbackHandler(recorder, "bot", side_effects={"log_in": "writes"})
