"""Other producers' traces, as people bring them."""

from jepkit.traces.files import Record, TraceFile, records
from jepkit.traces.wrappers import check_wrapper, unwrap

__all__ = ["Record", "TraceFile", "check_wrapper", "records", "unwrap"]
