"""Draws recall as bars, in an SVG that reads on a light page or a dark one."""

from collections.abc import Mapping
from html import escape

LABELS, PANEL, BAR, ROW, TOP = 190, 280, 220, 28, 66


def chart_of(panels: Mapping[str, Mapping[str, float]]) -> str:
    """Each panel has a value from 0 to 1 for the same systems."""
    systems = list(next(iter(panels.values())))
    width, height = LABELS + PANEL * len(panels), TOP + ROW * len(systems) + 10
    title = "Share of the evidence found in the first 10 results"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="sans-serif" font-size="13" fill="#1f2328"><title>{title}</title>',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
    ]
    for row, system in enumerate(systems):
        label = escape(system.replace("`", ""), quote=False)
        parts.append(f'<text x="{LABELS - 10}" y="{TOP + ROW * row + 14}" text-anchor="end">{label}</text>')
    for column, (name, values) in enumerate(panels.items()):
        left = LABELS + PANEL * column
        parts.append(f'<text x="{left}" y="{TOP - 10}" font-weight="bold">{escape(name)}</text>')
        for row, system in enumerate(systems):
            top, value = TOP + ROW * row, values[system]
            colour = "#1a73e8" if system.startswith("Ours") else "#9aa0a6"
            parts += [
                f'<rect x="{left}" y="{top}" width="{BAR}" height="20" fill="#f1f3f4"/>',
                f'<rect x="{left}" y="{top}" width="{BAR * value:.1f}" height="20" fill="{colour}"/>',
                f'<text x="{left + BAR * value + 6:.1f}" y="{top + 14}">{value:.2f}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
