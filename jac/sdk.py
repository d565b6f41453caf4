"""The two link extensions of jep-agent-sdk, which we read and never write."""

import jep
from jac.chain import identity_in
from jep.canonical import Json
from jep.errors import Fault
from jep.shape import check_reference

ORDER = "jep-agent.chain"
TASK = "jep-agent.jac"


def check_order(body: Json, event: Json) -> None:
    if identity_in(body.get("previous")) is None or not jep.is_digest(body.get("artifact_hash")):
        message = f"{ORDER} needs 'previous' with who and id, and a digest as 'artifact_hash'"
        raise Fault("ERR_EXTENSION_SCHEMA_INVALID", message)


def check_task(body: Json, event: Json) -> None:
    try:
        check_reference(body.get("task_based_on"))
    except Fault as fault:
        message = f"{TASK} needs a reference as 'task_based_on': {fault}"
        raise Fault("ERR_EXTENSION_SCHEMA_INVALID", message) from None
