"""Tables for people and JSON for scripts. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from google.adk.memory.memory_entry import MemoryEntry
    from rich.text import Text

    from ..model.results import Explanation, Progress, ScopeStats, SearchHit

T = TypeVar("T")

_SHOWN_CHARS = 400  # About five lines of a terminal. `explain` and `--json` give the whole text.
_JOINERS = "\u200c\u200d"  # Emoji and several scripts cannot be written without these two.


def wants_json() -> bool:
    return bool(click.get_current_context().params["json"])


def printable(text: str) -> str:
    """Spells out escape codes, line breaks, bidi controls and other invisible characters, as Python would."""
    if text.isprintable():
        return text
    return "".join(
        each.encode("unicode_escape").decode()
        if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp") and each not in _JOINERS
        else each
        for each in text
    )


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def say(message: str) -> None:
    click.echo(printable(message))


def counted(number: int, noun: str = "memory") -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def show(value: Any, print_table: Callable[[Any], None], if_empty: str = "") -> None:
    if wants_json():
        print_json(value)
    elif value or not if_empty:
        print_table(value)
    else:
        note(if_empty)


def report(sentence: str, **values: object) -> None:
    show(values, lambda _: say(sentence))


def print_json(value: object) -> None:
    click.echo(_json(value).encode())


@contextmanager
def progress_bar(label: str, *, hidden: bool = False) -> Iterator[Progress]:
    if hidden or not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def tracked(label: str, items: Sequence[T]) -> Iterator[T]:
    with progress_bar(label) as progress:
        for done, item in enumerate(items, 1):
            yield item
            progress(done, len(items))


def print_hits(hits: Sequence[SearchHit]) -> None:
    rows = []
    for hit in hits:
        signals = sorted(hit.signals.items(), key=lambda each: -abs(each[1]))
        why = ", ".join(f"{name} {value:+.2f}" for name, value in signals)
        rows.append((f"{hit.score:.2f}", _when(hit.memory.timestamp), _memory(hit.memory, why)))
    _print_table(["Score", "When (UTC)", "Memory"], rows)


def print_entries(entries: Sequence[MemoryEntry], heading: str = "Memory") -> None:
    rows = [(_when(entry.timestamp), _memory(entry)) for entry in entries]
    _print_table(["When (UTC)", heading] if heading else ["", ""], rows)


def print_page(entries: Sequence[MemoryEntry], *, is_first: bool) -> None:
    """Part of a table, or of a JSON array whose bracket the caller closes."""
    if wants_json():
        click.echo((("[" if is_first else ",\n") + ",\n".join(map(_json, entries))).encode(), nl=False)
    else:
        print_entries(entries, "Memory" if is_first else "")


def print_preview(entries: Sequence[MemoryEntry]) -> None:
    rows = []
    for entry in entries:
        shown = entry.custom_metadata
        remarks = [
            shown.get("status"),
            shown.get("reason") and f"reason: {shown['reason']}",
            shown.get("current_text") and f"its current text goes too: {shown['current_text']}",
            *(f"this version goes too: {text}" for text in shown.get("other_texts", ())),
        ]
        remark = "; ".join(map(str, filter(None, remarks)))
        rows.append((_when(entry.timestamp), shown["why"], _memory(entry, remark)))
    _print_table(["When (UTC)", "Why", "Memory"], rows)


def print_explanation(explanation: Explanation) -> None:
    entry = explanation.memory
    facts = {
        "Id": entry.id,
        "Text": _text(entry),
        "Author": entry.author,
        "Said (UTC)": _when(entry.timestamp),
        "Status": explanation.status,
        "Expires": _when(explanation.expires_at) or "never",
        "Metadata": _json(entry.custom_metadata),
        "From events": ", ".join(explanation.source_ids),
    }
    _print_table(["", ""], [(name, value) for name, value in facts.items() if value])
    versions = []
    for each in explanation.versions:
        remark = f"{each.status} {_when(each.retired_at)}: {each.reason}" if each.reason else ""
        versions.append((str(each.number), _when(each.written_at), _memory(each.memory, remark)))
    say("")
    _print_table(["Version", "Written (UTC)", "Memory"], versions)
    if sources := [each for each in explanation.sources if each.id != entry.id]:
        say("")
        print_entries(sources, "Source")


def print_stats(stats: Sequence[ScopeStats]) -> None:
    counts = ("memories", "retired", "expired", "embedded", "waiting")
    rows = []
    for each in stats:
        names = ("", each.user_id) if each.shared else (each.user_id, "")
        rows.append((each.app_name, *names, *(f"{getattr(each, name):,}" for name in counts)))
    _print_table(["App", "User", "Shared scope", *map(str.title, counts)], rows, numbers=len(counts))


def _print_table(names: Sequence[str], rows: Iterable[Sequence[str | Text]], *, numbers: int = 0) -> None:
    """The last `numbers` columns are set to the right, and the others wrap. With none, only the last wraps."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name, overflow="fold", no_wrap=not numbers) for name in names]
    for column in columns[-(numbers or 1) :]:
        column.justify, column.no_wrap = ("right", True) if numbers else ("left", False)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(names))
    for row in rows:
        # Rich would read markup in a plain string.
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    if sys.stdout.isatty():
        Console().print(table)
        return
    # In a pipe, a line that is neither wrapped nor padded suits grep.
    console = Console(width=100_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _memory(entry: MemoryEntry, remark: str = "") -> Text:
    from rich.text import Text

    text, metadata = _text(entry), entry.custom_metadata
    shared = metadata.get("shared_scope")
    file = metadata.get("document") and metadata.get("file")
    labels = (entry.id, entry.author, metadata.get("kind"), file, shared and f"shared: {shared}")
    cell = Text(printable(text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."))
    for line in filter(None, ("  ".join(str(label) for label in labels if label), remark)):
        cell.append(f"\n{printable(line)}", "dim")
    return cell


def _text(entry: MemoryEntry) -> str:
    from ..ingest.text import spoken_text

    return spoken_text(entry.content)


def _when(time: datetime | str | None) -> str:
    return str(time or "")[:16].replace("T", " ")


def _json(value: object) -> str:
    from ..web.replies import dump

    return dump(value).decode()
