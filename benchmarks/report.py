"""Progress goes to standard error, and Markdown tables to standard output."""

from collections.abc import Iterable, Sequence

from rich.console import Console

PROGRESS = Console(stderr=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
