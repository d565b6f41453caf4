"""Other producers' traces, as people bring them."""

from jepkit.traces.files import Record, records
from jepkit.traces.wrappers import check_wrapper, unwrap

__all__ = ["Record", "check_wrapper", "records", "unwrap"]
