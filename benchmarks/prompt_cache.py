"""The share of a session's input that the provider's prompt cache serves, with `preload_memory` and without.

    python -m benchmarks.prompt_cache

ADK's real model classes send to servers on loopback, and each cache is simulated from those requests.
"""

import argparse
import asyncio
import warnings

from adk_memory_ext import PreloadMemoryTool
from tests.adk.prompt_cache import ROUTES, Work, cached_share, converse, cost

from .report import print_table

WORKS = {
    "2 turns of 6 calls, 20 kB results": Work(2, 6, 20_000),
    "8 turns of 3 calls, 2 kB results": Work(8, 3, 2_000),
    "6 turns of 12 calls, 2 kB results": Work(6, 12, 2_000),
    "20 turns with no calls": Work(20, 0),
}


async def measure(route: str, work: Work, tool: PreloadMemoryTool) -> list[str]:
    (_, plain), (_, ours) = await converse(route, work), await converse(route, work, tool)

    def shares(skip: int) -> str:
        return f"{cached_share(plain, skip=skip):.0%}, {cached_share(ours, skip=skip):.0%}"

    return [route, shares(1) if work.calls else "", shares(0), f"{cost(ours) / cost(plain):.2f}"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--placement", choices=["turn", "system_instruction"], default="turn")
    tool = PreloadMemoryTool(placement=parser.parse_args().placement, raise_errors=True)
    warnings.simplefilter("ignore")  # ADK's caching is experimental, and says so.
    for title, work in WORKS.items():
        print_table(
            title,
            ["Model", "Cached within a turn: without memory, with it", "In the session", "Cost, times"],
            [await measure(route, work, tool) for route in ROUTES],
        )


if __name__ == "__main__":
    asyncio.run(main())
