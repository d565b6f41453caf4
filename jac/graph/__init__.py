"""Checks of a whole trace: parents, pins, identities, cycles, order and terminations.

    with Graph() as graph:
        graph.add(node(position, event) for position, event in enumerate(events, 1))
        for finding in graph.findings(): ...

Add only events that Core validation accepted: no signature is checked here. The work is done in
a scratch SQLite file, so memory hardly grows with the trace.
"""

from jac.graph.findings import Finding
from jac.graph.rows import Node, node
from jac.graph.store import Graph, Summary

__all__ = ["Finding", "Graph", "Node", "Summary", "node"]
