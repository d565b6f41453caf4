"""Columns and paragraphs for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from jepkit.text import printable

WIDTH = 80


def clipped(value: object, width: int) -> str:
    text = printable(str(value)[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def paragraph(text: str, indent: str = "") -> list[str]:
    """Wrapped at spaces only, so that a digest can still be copied."""
    return textwrap.wrap(
        printable(text),
        WIDTH - 2,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", title, *indented] if indented else []


def table(rows: Sequence[Sequence[str]], align: str) -> Iterator[str]:
    """`align` has < or > for each column. One that is empty throughout takes no room."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells if width).rstrip()
