"""A small SVG chart of ratios, on a logarithmic scale."""

import math
from html import escape

_COLOURS = ("#1f6fb2", "#e08a1e", "#5a9e4b", "#8a5fb0")
_LEFT, _WIDTH, _TOP, _ROW = 120, 520, 56, 20


def ratio_chart(title, series):
    """`series` maps a legend's text to {row: ratio}."""
    ratios = [ratio for values in series.values() for ratio in values.values()]
    rows = list(dict.fromkeys(row for values in series.values() for row in values))
    low, high = math.floor(math.log10(min(1, *ratios))), math.ceil(math.log10(max(10, *ratios)))
    bottom = _TOP + _ROW * len(rows)

    def x_of(ratio):
        return round(_LEFT + _WIDTH * (math.log10(ratio) - low) / (high - low), 1)

    def y_of(row):
        return _TOP + _ROW * rows.index(row) + _ROW // 2

    def text(x, y, words, anchor="start"):
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(_LEFT, 18, title)]
    for power in range(low, high + 1):
        x, shade = x_of(10**power), "#555" if power == 0 else "#ddd"
        parts.append(f'<path d="M{x} {_TOP}V{bottom}" stroke="{shade}"/>')
        parts.append(text(x, bottom + 16, f"{10**power:g}×", "middle"))
    for row in rows:
        parts.append(f'<path d="M{_LEFT} {y_of(row)}h{_WIDTH}" stroke="#eee"/>')
        parts.append(text(_LEFT - 8, y_of(row) + 4, row, "end"))
    for index, (legend, values) in enumerate(series.items()):
        left = _LEFT + index * _WIDTH // len(series)
        dots = [(left + 4, 38), *((x_of(ratio), y_of(row)) for row, ratio in values.items())]
        parts += [f'<circle cx="{x}" cy="{y}" r="4" fill="{_COLOURS[index]}"/>' for x, y in dots]
        parts.append(text(left + 14, 42, legend))
    size = f'width="{_LEFT + _WIDTH + 30}" height="{bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"'
    return "\n".join([f'{opening} font-size="12">', *parts, "</svg>\n"])
