"""Recording what an agent does. `Recorder` is the way in; docs/recording.md is the guide."""

from jepkit.recorder.decision import Decision
from jepkit.recorder.labels import Labels
from jepkit.recorder.record import Pinned, Record
from jepkit.recorder.recorder import Recorder
from jepkit.recorder.span import Span

__all__ = ["Decision", "Labels", "Pinned", "Record", "Recorder", "Span"]
