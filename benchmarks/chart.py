"""Draws recall as bars, in an SVG that reads on a light page or a dark one."""

import math
from collections.abc import Mapping
from html import escape

LABELS, PANEL, BAR, ROW, TOP, HEADING, COLUMNS = 170, 230, 180, 24, 44, 34, 3


def chart_of(title: str, panels: Mapping[str, Mapping[str, float]]) -> str:
    """Each panel has a value from 0 to 1 for the same systems."""
    systems = list(next(iter(panels.values())))
    band = HEADING + ROW * len(systems)
    width = LABELS + PANEL * min(len(panels), COLUMNS)
    height = TOP + band * math.ceil(len(panels) / COLUMNS) + 6
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="sans-serif" font-size="13" fill="#1f2328"><title>{title}</title>',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
    ]
    for number, (name, values) in enumerate(panels.items()):
        left, start = LABELS + PANEL * (number % COLUMNS), TOP + band * (number // COLUMNS)
        parts.append(f'<text x="{left}" y="{start + 16}" font-weight="bold">{escape(name)}</text>')
        for row, system in enumerate(systems):
            top, value = start + ROW * (row + 1), values[system]
            colour = "#1a73e8" if system.startswith("Ours") else "#9aa0a6"
            if left == LABELS:
                label = escape(system.replace("`", ""), quote=False)
                parts.append(f'<text x="{left - 10}" y="{top + 14}" text-anchor="end">{label}</text>')
            parts += [
                f'<rect x="{left}" y="{top}" width="{BAR}" height="18" fill="#f1f3f4"/>',
                f'<rect x="{left}" y="{top}" width="{BAR * value:.1f}" height="18" fill="{colour}"/>',
                f'<text x="{left + BAR * value + 6:.1f}" y="{top + 14}">{value:.2f}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
