"""JAC v0.5: declared dependencies between JEP events.

    child = jep.sign(jac.attach(jep.judgment(who, what), parent), key)
    jep.validate(child.json, keys, extensions=jac.HANDLERS)

`jac.graph` checks the links of a whole trace. A valid link shows that its signer declared a
dependency, and nothing about real causation or responsibility.
"""

from jac import sdk
from jac.chain import (
    BREAK,
    CHAIN,
    EVENT,
    PARENTS,
    RELATIONS,
    ROOT,
    Parent,
    attach,
    attach_break,
    attach_digest,
    check_link,
    check_parents,
    read,
)
from jac.edges import Link, ancestors, links
from jac.fragments import check_fragment, export_fragment
from jac.validation import Result, validate, validate_events

HANDLERS = {
    CHAIN: check_link,
    PARENTS: check_parents,
    sdk.ORDER: sdk.check_order,
    sdk.TASK: sdk.check_task,
}

__all__ = [
    "BREAK",
    "CHAIN",
    "EVENT",
    "HANDLERS",
    "PARENTS",
    "RELATIONS",
    "ROOT",
    "Link",
    "Parent",
    "Result",
    "ancestors",
    "attach",
    "attach_break",
    "attach_digest",
    "check_fragment",
    "export_fragment",
    "links",
    "read",
    "validate",
    "validate_events",
]
