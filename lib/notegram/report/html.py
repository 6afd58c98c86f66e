"""The blocks that a report consists of, and their rendering as HTML. All strings are plain text."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self

lazy import jinja2

from notegram import __version__
lazy from notegram.report import figure_export

if TYPE_CHECKING:  # a dataclass resolves a lazy import in its annotations
    from matplotlib.figure import Figure

type Columns = Mapping[str, Callable[[Any], str]]
"""For each column header, a function from a row to the text of its cell."""

MAX_CHAPTER_BYTES = 8_500_000
"""The total size of a page's chapters that keeps the page, with its findings, under 10 MB."""


@dataclass(frozen=True)
class FigureBlock:
    """A figure and its caption. It is rasterised on first use."""

    name: str
    """The stem of its files in `figures/`."""
    caption: str
    figure: Figure

    @cached_property
    def png(self) -> bytes:
        return figure_export.render_png(self.figure)

    @property
    def data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"

    @property
    def pixel_size(self) -> tuple[int, int]:
        return int(self.figure.bbox.width), int(self.figure.bbox.height)


@dataclass(frozen=True)
class Table:
    """A table of formatted cells, for the page or the terminal."""

    caption: str
    headers: list[str]
    rows: Sequence[tuple[str, ...]]
    label_count: int
    """The number of leading text columns. The others hold values and are right-aligned."""
    css_class: str = ""
    """Any of `sortable`, `matrix` and `code`, separated by spaces."""

    @classmethod
    def from_rows(
        cls,
        caption: str,
        rows: Iterable[Any],
        labels: Columns,
        values: Columns,
        css_class: str = "",
    ) -> Self:
        """Format `rows` with the `labels` and `values` columns, omitting any that is empty."""
        rows = list(rows)
        columns = {
            header: cells
            for header, format_cell in {**labels, **values}.items()
            if any(cells := list(map(format_cell, rows)))
        }
        label_count = len(columns.keys() & labels.keys())
        cell_rows = list(zip(*columns.values(), strict=True))
        return cls(caption, list(columns), cell_rows, label_count, css_class)


@dataclass(frozen=True)
class CommandHint:
    """A command line that gives the reader more detail."""

    purpose: str
    command_line: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    collapsed: bool = False

    def iterate_blocks(self) -> Iterator[Block]:
        """Yield the blocks of this section and of its subsections, in page order."""
        for block in self.blocks:
            if isinstance(block, Section):
                yield from block.iterate_blocks()
            else:
                yield block


type Block = str | FigureBlock | Table | CommandHint | Section | None
"""None, an empty string and a table without rows are not rendered."""


@dataclass(frozen=True)
class Chapter:
    """One analysis of one corpus, or the comparison of a study's corpora."""

    findings: list[str]
    body: Section
    directory: str = ""
    """The path from the page to this chapter's files, with a trailing slash."""
    findings_only: bool = False
    """Whether the body is omitted to keep a study's page within its size limit."""

    @property
    def figures(self) -> list[FigureBlock]:
        return [block for block in self.body.iterate_blocks() if isinstance(block, FigureBlock)]


@cache
def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("notegram.report", "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["type_name"] = lambda block: type(block).__name__
    return environment.get_template(name)


def render_page(title: str, chapters: list[Chapter]) -> bytes:
    """Return a self-contained HTML page, encoded as UTF-8."""
    template = _load_template("page.html")
    return template.render(title=title, chapters=chapters, version=__version__).encode()


def render_notebook_summary(chapter: Chapter) -> str:
    """Return an HTML fragment with the findings and the first table of `chapter`."""
    tables = (block for block in chapter.body.iterate_blocks() if isinstance(block, Table))
    first_table = next((table for table in tables if table.rows), None)
    return _load_template("notebook.html").render(chapter=chapter, first_table=first_table)
