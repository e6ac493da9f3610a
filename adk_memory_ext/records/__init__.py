"""Exact answers from records: filters, order, pages, groups and totals, over plain JSON values."""
