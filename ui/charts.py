"""Plotly figures on pages. Colours are CSS variables, which static/charts.js resolves for light or dark."""

import json
from typing import Any

GOOD, WARN, BAD, INFO, PLAIN, MT, MX, ACCENT = (
    f"var(--{name})" for name in ("good", "warn", "bad", "info", "plain", "mt", "mx", "accent")
)


def figure_json(figure: Any) -> str:
    """Takes a plotly `Figure`, or the same as a dict."""
    from plotly.io.json import to_json_plotly  # Slow to import, and most processes draw nothing.

    plain = json.loads(to_json_plotly(figure))
    plain.setdefault("layout", {}).pop("template", None)
    return json.dumps(_as_text(plain))


def _as_text(value: Any) -> Any:
    """Plotly reads tags such as links in its labels. Only the templates that we write may hold them."""
    if isinstance(value, dict):
        return {key: item if key.endswith("template") else _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value.replace("<", "&lt;") if isinstance(value, str) else value
