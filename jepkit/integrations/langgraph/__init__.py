"""Recording LangGraph and LangChain runs, and pausing a graph for approval."""

from jep.extras import needs_extra

with needs_extra("langgraph"):
    from jepkit.integrations.langgraph.gate import interrupt_for_approval
    from jepkit.integrations.langgraph.handler import JepkitCallbackHandler

__all__ = ["JepkitCallbackHandler", "interrupt_for_approval"]
