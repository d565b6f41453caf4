"""Who may approve."""

from pathlib import Path

from jep.errors import JepError
from jep.files import StrPath
from jep.keys import Keys


class Approvers:
    """A file is read at every gated call, so that taking a key out of it takes effect at once."""

    def __init__(self, source: StrPath | Keys) -> None:
        self.source = source if isinstance(source, Keys) else Path(source).absolute()
        if not any(self.load()):
            raise JepError("approvers lists no Ed25519 key; `jepkit keygen` prints one")

    def load(self) -> Keys:
        return self.source if isinstance(self.source, Keys) else Keys.load(self.source)
