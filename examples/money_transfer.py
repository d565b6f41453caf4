"""A LangGraph agent whose transfer waits for a person's approval. It needs no network.

    jepkit keygen --kid alice#1 --out alice.key > approvers.json
    python money_transfer.py > request.json
    jepkit approve request.json --key alice.key > token.txt
    python money_transfer.py token.txt
    jepkit verify audit.db --approvers approvers.json

Its files are in the current folder. It needs jepkit[langgraph] and langgraph-checkpoint-sqlite.
"""

import sys
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from jepkit import ApprovalRefused, Recorder
from jepkit.integrations.langgraph import JepkitCallbackHandler, interrupt_for_approval

recorder = Recorder("audit.db", approvers="approvers.json")


@tool
@interrupt_for_approval(recorder)
@recorder.trace(agent="bank", side_effect="mutates", requires_approval=True)
def transfer(payee: str, cents: int) -> str:
    """Send money to a payee."""
    with Path("transfers.txt").open("a") as book:
        print(payee, cents, file=book)
    return f"Sent {cents} cents to {payee}."


class ScriptedModel(BaseChatModel):
    """Stands in for a real model: it asks for one transfer, then repeats the outcome."""

    model: str = "scripted"

    @property
    def _llm_type(self) -> str:
        return self.model

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        if isinstance(messages[-1], ToolMessage):
            reply = AIMessage(messages[-1].content)
        else:
            call = {"name": "transfer", "args": {"payee": "ACME", "cents": 250_000}, "id": "1"}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def think(state: MessagesState) -> dict:
    return {"messages": [ScriptedModel().invoke(state["messages"])]}


def tell_the_model(refusal: ApprovalRefused) -> str:
    return str(refusal)


builder = StateGraph(MessagesState)
builder.add_node(think)
builder.add_node("tools", ToolNode([transfer], handle_tool_errors=tell_the_model))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")

config = {
    "callbacks": [JepkitCallbackHandler(recorder, "assistant")],
    "configurable": {"thread_id": "invoice-1042"},
}
if sys.argv[1:]:
    given = Command(resume=Path(sys.argv[1]).read_text(encoding="utf-8"))
else:
    given = {"messages": [("user", "Pay ACME's invoice of $2,500.")]}

with SqliteSaver.from_conn_string("checkpoints.db") as checkpointer:
    state = builder.compile(checkpointer, name="pay_invoice").invoke(given, config)

if pauses := state.get("__interrupt__"):
    print("The transfer waits for approval.", file=sys.stderr)
    print(pauses[0].value)
else:
    print(state["messages"][-1].content)
