"""Draws the figures as bars: a row for each engine, and a panel for each measure."""

from typing import NamedTuple
from xml.sax.saxutils import escape

from benchmarks.report import figure

_COLOURS = {"interlock": "#1f6feb", "peer": "#8c959f", "limit": "#d0d7de"}
_LABELS, _PANEL, _LONGEST_BAR, _TOP, _ROW = 290, 220, 155, 58, 26


class Bar(NamedTuple):
    label: str
    kind: str
    figures: tuple[float, float, float]


def _text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def chart(bars, callers):
    titles = [
        (f"Actions/s, {callers} callers", "more is better"),
        (f"p99 in ms, {callers} callers", "less is better"),
        ("p50 in ms, one caller", "less is better"),
    ]
    bars = sorted(bars, key=lambda bar: (bar.kind == "limit", -bar.figures[0]))
    width, height = _LABELS + len(titles) * _PANEL, _TOP + len(bars) * _ROW + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        'font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">',
        "<title>Throughput and latency of Interlock and its peers</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    for row, bar in enumerate(bars):
        label = bar.label.replace("`", "")
        parts.append(_text(_LABELS - 12, _TOP + row * _ROW + 13, label, 'text-anchor="end"'))
    for panel, (title, hint) in enumerate(titles):
        left, most = _LABELS + panel * _PANEL, max(bar.figures[panel] for bar in bars)
        parts.append(_text(left, 26, title, 'font-weight="600" font-size="13"'))
        parts.append(_text(left, 43, hint, 'fill="#59636e"'))
        for row, bar in enumerate(bars):
            value, top = bar.figures[panel], _TOP + row * _ROW
            length = max(_LONGEST_BAR * value / most, 1)
            size = f'width="{length:.1f}" height="18"'
            parts.append(f'<rect x="{left}" y="{top}" {size} fill="{_COLOURS[bar.kind]}"/>')
            parts.append(_text(left + length + 5, top + 13, figure(value)))
    return "\n".join([*parts, "</svg>", ""])
