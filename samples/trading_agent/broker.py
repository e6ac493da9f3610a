"""A paper broker with made-up prices. Like any tool that you do not own, it knows nothing of memory."""

import secrets

PRICES = {"AMD": 160.0, "MSFT": 400.0, "NVDA": 125.0}


def place_order(side: str, symbol: str, amount_usd: float) -> dict:
    """Fills a paper order at once. `side` is BUY or SELL."""
    side, symbol, amount_usd = side.upper(), symbol.upper(), float(amount_usd)
    if symbol not in PRICES or side not in ("BUY", "SELL") or amount_usd <= 0:
        return {"error": f"only {', '.join(PRICES)} can be bought or sold, for a positive amount"}
    shares = round(amount_usd / PRICES[symbol], 4)
    return {"order_id": secrets.token_hex(4), "side": side, "symbol": symbol, "shares": shares}
