"""Prints messages, tables and a progress bar."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from notegram.cli.messages import replace_unprintable
from notegram.report.html import Table
from notegram.session import Engine

WARNING_STYLE = "yellow"

_MAX_TABLE_ROWS = 40
_PROGRESS_INTERVAL_SECONDS = 0.3

_console = Console(markup=False, emoji=False, highlight=False)


def print_message(text: str, style: str | None = None) -> None:
    lines = map(replace_unprintable, text.split("\n"))
    _console.print("\n".join(lines), style=style, soft_wrap=True)


def print_table(table: Table, max_row_count: int = _MAX_TABLE_ROWS) -> None:
    """Print the caption and the first `max_row_count` rows of `table`, if it has any rows."""
    if not table.rows:
        return
    columns = [
        Column(header, justify="left" if index < table.label_count else "right", overflow="fold")
        for index, header in enumerate(map(replace_unprintable, table.headers))
    ]
    rich_table = RichTable(*columns, box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in table.rows[:max_row_count]:
        rich_table.add_row(*map(replace_unprintable, row))
    if len(table.rows) > max_row_count:
        rich_table.caption = f"and {len(table.rows) - max_row_count:,} more rows"
    if table.caption:
        print_message(table.caption)
    _console.print(rich_table)


@contextmanager
def show_progress(engine: Engine) -> Iterator[None]:
    """Show the activity of `engine` and the progress of its Spark job, if stdout is a terminal."""
    if not _console.is_terminal:
        yield
        return
    # File descriptor 1 is redirected while the JVM starts.
    _console.file = os.fdopen(os.dup(1), "w", errors="replace")
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    stop_event = threading.Event()
    with Progress(*columns, console=_console, transient=True, refresh_per_second=4) as progress:
        task_id = progress.add_task(engine.activity)

        def poll_engine() -> None:
            while not stop_event.wait(_PROGRESS_INTERVAL_SECONDS):
                with suppress(Exception):  # the main thread reports a failure of Spark
                    completed, total = engine.get_task_progress()
                    progress.update(  # the bar must never count as finished
                        task_id, description=engine.activity, completed=completed, total=total + 0.1
                    )

        threading.Thread(target=poll_engine, daemon=True).start()
        try:
            yield
        finally:
            stop_event.set()
