"""The figures on the parity page and on the board. Each is None where it would be empty."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from reconciliation.rollout.models import Tally
from reconciliation.rollout.selection import FieldQuality
from ui.charts import GOOD, MT, MX

Figure = dict[str, Any] | None


def match_rate(days: Mapping[date, Tally]) -> Figure:
    rates = {day: tally.match_rate for day, tally in days.items() if tally.match_rate is not None}
    line = _series(rates, "Matched", GOOD, type="scatter", mode="lines+markers", cliponaxis=False)
    axis = {"tickformat": ".0%", "hoverformat": ".2%", "range": [max(min([0.96, *rates.values()]) - 0.02, 0), 1]}
    return _figure([line], yaxis=axis) if rates else None


def lag(days: Mapping[date, Tally]) -> Figure:
    minutes = {day: tally.lag / tally.pairs / 60 for day, tally in days.items() if tally.pairs}
    axis = {"ticksuffix": " min", "hoverformat": ",.1f"}
    return _figure([_series(minutes, "MX later by", MX, type="bar")], yaxis=axis) if minutes else None


def fields_filled(fields: list[FieldQuality]) -> Figure:
    mt = {row.label: row.mt for row in fields if row.mt is not None}
    mx = {row.label: row.mx for row in fields if row.mx is not None}
    bars = [_series(mt, "MT", MT, type="bar"), _series(mx, "MX", MX, type="bar")]
    return _figure(bars, yaxis={"tickformat": ".0%", "range": [0, 1]}) if mt or mx else None


def volume(days: Mapping[date, Tally]) -> Figure:
    mt = _series({day: tally.sent_mt for day, tally in days.items()}, "From MT", MT, type="bar")
    mx = _series({day: tally.sent_mx for day, tally in days.items()}, "From MX", MX, type="bar")
    return _figure([mx, mt], barmode="stack") if days else None


def accounts_on_mx(days: Mapping[date, int], *, out_of: int) -> Figure:
    line = _series(days, "On MX", MX, type="scatter", mode="lines", fill="tozeroy", line={"shape": "hv"})
    return _figure([line], yaxis={"range": [0, out_of], "dtick": -(-out_of // 4)}) if out_of else None


def _series(points: Mapping[Any, Any], name: str, colour: str, **style: Any) -> dict[str, Any]:
    return {"x": list(map(str, points)), "y": list(points.values()), "name": name, "marker": {"color": colour}} | style


def _figure(data: list[dict[str, Any]], **layout: Any) -> Figure:
    return {"data": data, "layout": layout}
