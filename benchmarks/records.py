"""Times queries over many records.

python -m benchmarks.records [--records 100000] [--uri postgresql://...]
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

from more_itertools import chunked
from pydantic import BaseModel

from adk_memory_ext import RecordType, from_uri
from adk_memory_ext.records.schema import dump_schema, fields_of_model
from adk_memory_ext.testing.actors import entry

SCOPE = {"app_name": "benchmark", "user_id": "records"}
SYMBOLS = ["NVDA", "AMD", "MSFT", "AAPL", "TSLA"]
QUERIES = {
    "one symbol in one month": {"where": {"symbol": "nvda"}, "since": "2025-09", "until": "2025-09"},
    "one symbol": {"where": {"symbol": "nvda"}},
    "all, by symbol, largest first": {"group_by": "symbol", "order": "-amount_usd"},
}


class Trade(BaseModel):
    side: str
    symbol: str
    amount_usd: float


SCHEMA = dump_schema(fields_of_model(Trade))


def entries(count):
    rng, start = random.Random(0), datetime(2025, 1, 1, tzinfo=UTC)
    for number in range(count):
        side, symbol = rng.choice(["BUY", "SELL"]), rng.choice(SYMBOLS)
        trade = Trade(side=side, symbol=symbol, amount_usd=rng.randrange(1, 10**6) / 100)
        when = (start + timedelta(days=365) * number / count).isoformat()
        origin = {
            "source": "tool",
            "session_id": f"s{number // 50}",
            "agent": "trader",
            "value_schema": SCHEMA,
        }
        yield entry(
            str(trade), f"r{number:032x}", when, type="trade", value=trade.model_dump_json(), **origin
        )


async def measure(label, call, rounds=5):
    times = []
    for _ in range(rounds):
        started, cpu = time.perf_counter(), time.process_time()
        await call()
        times.append((time.perf_counter() - started, time.process_time() - cpu))
    tracemalloc.start()
    await call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    wall, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"| {label} | {wall:.2f} s | {cpu:.2f} s | {peak / 1e6:.1f} MB |")


async def main(count, uri):
    trades = RecordType("trade", Trade)
    async with from_uri(uri) as service:
        for batch in chunked(entries(count), 5_000):
            await service.add_memory(**SCOPE, memories=batch)
        print(f"| {count:,} records | Median time | CPU time | Peak memory |\n|---|---|---|---|")
        for label, query in QUERIES.items():
            await measure(label, lambda query=query: trades.query(service, **query, **SCOPE))
        await service.erase(**SCOPE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--uri", help="A database to use in place of a temporary SQLite file.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(arguments.records, arguments.uri or f"sqlite:///{folder}/records.db"))
