"""The templates, and the policy under which a browser shows them."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from os.path import basename
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jepkit.cli.configuration_text import policy_title, state_of
from jepkit.cli.layout import clipped
from jepkit.cli.stats_text import money
from jepkit.event_types import DECISION
from jepkit.review.listing import STATUSES
from jepkit.text import counted, moment, printable
from jepkit.viewer.pages import SIDE_EFFECTS

PLACES = 3
"""How many positions are named of a finding that has many."""

_STYLE = (files(__package__) / "templates" / "style.css").read_text("utf-8")

POLICY = (
    f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'"
    "; img-src data:; base-uri 'none'; form-action 'self'"
)


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def _visible(value: object) -> object:
    """Everything that a template prints comes through here, before it is escaped."""
    return value if isinstance(value, Markup) else "" if value is None else printable(value)


def _lines(value: object) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return text.split("\n")


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(STYLE=Markup(_STYLE), POLICY=POLICY, DECISION=DECISION)
_templates.globals.update(PLACES=PLACES, STATUSES=STATUSES, SIDE_EFFECTS=SIDE_EFFECTS)
_templates.filters.update(
    clipped=clipped,
    commands=re.compile(r"`(jepkit [a-z -]{1,24})`|(?<!\S)(--[a-z-]{1,24})").split,
    counted=counted,
    basename=basename,
    lines=_lines,
    moment=moment,
    money=money,
    number="{:,}".format,
    policy_title=policy_title,
    state=state_of,
)
