"""One figure for each currency, as amounts in two currencies share no scale."""

from collections.abc import Callable, Iterable
from typing import Any

from more_itertools import map_reduce

from banks.money import from_minor
from treasury.reports.periods import CategoryFlow, DayBalance
from ui.charts import ACCENT, GOOD, WARN

Figure = dict[str, Any]


def of(report: str, rows: Iterable[Any]) -> dict[str, Figure]:
    draw = _DRAWERS.get(report)
    groups = map_reduce(rows, lambda row: row.currency) if draw else {}
    return {currency: draw(group) for currency, group in groups.items() if draw}


def _balance(rows: list[DayBalance]) -> Figure:
    line = {"type": "scatter", "mode": "lines+markers", "line": {"shape": "hv"}, "x": [str(row.day) for row in rows]}
    return _figure(line | _amounts(rows, "balance", "Booked", ACCENT))


def _flows(rows: list[CategoryFlow]) -> Figure:
    bars = {"type": "bar", "x": [row.category.removesuffix(" Funds") for row in rows]}
    return _figure(bars | _amounts(rows, "credits", "In", GOOD), bars | _amounts(rows, "debits", "Out", WARN))


def _amounts(rows: list[Any], field: str, name: str, colour: str) -> Figure:
    amounts = [float(from_minor(getattr(row, field), row.currency)) for row in rows]
    return {"y": amounts, "name": name, "marker": {"color": colour}}


def _figure(*data: Figure) -> Figure:
    return {"data": list(data), "layout": {"yaxis": {"hoverformat": ",.3~f"}}}


_DRAWERS: dict[str, Callable[[Any], Figure]] = {"balances": _balance, "flows": _flows}
