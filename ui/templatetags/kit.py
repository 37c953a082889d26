"""The page components, available in every template. docs/pages.md shows each in use."""

from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from django import template
from django.forms import BoundField, DateInput, Select
from django.template import Context
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from lucide.templatetags.lucide import lucide

from ui import charts, display

register = template.Library()
register.simple_tag(display.money)
register.simple_tag(display.badge)
register.filter(display.when)
register.filter(display.ago)


def _component(name: str, /, **values: Any) -> str:
    return render_to_string(f"components/{name}.html", values)


@register.simple_tag
@cache
def icon(name: str, size: int = 16) -> str:
    return lucide(name, size=size, aria_hidden="true", **{"class": "icon"})


@register.filter
def link(subject: Any, label: str = "") -> str:
    """A link to an object's own page."""
    if not subject:
        return display.NOTHING
    try:
        return format_html('<a href="{}">{}</a>', subject.get_absolute_url(), label or subject)
    except (AttributeError, NoReverseMatch):
        return label or str(subject)


@register.simple_tag
def tile(label: str, value: Any, url: str = "", tone: str = "", note: str = "") -> str:
    value = f"{value:,}" if isinstance(value, int) else value
    return _component("tile", label=label, value=value, url=url, tone=tone, note=note)


@register.simple_tag(takes_context=True)
def tab(context: Context, label: str, url: str, count: int | None = None, active: bool | None = None) -> str:
    """`url` may be a URL name. Unless told, a tab is active on its own path with its own query."""
    if "/" not in url and "?" not in url:
        url = reverse(url)
    if active is None:
        request, parts = context["request"], urlsplit(url)
        same_query = all(request.GET.get(key, "") == value for key, value in parse_qsl(parts.query, True))
        active = parts.path in ("", request.path) and same_query
    return _component("tab", label=label, url=url, count=count, active=active)


@register.simple_block_tag
def card(content: str, title: str = "", url: str = "", more: str = "See all", flush: bool = False) -> str:
    return _component("card", content=content, title=title, url=url, more=more, flush=flush)


@register.simple_block_tag
def notice(content: str, tone: str = "info") -> str:
    return _component("notice", content=content, tone=tone)


@register.simple_block_tag
def step(content: str, title: str, at: Any = None, tone: str = "") -> str:
    return _component("step", content=content, title=title, at=at, tone=tone)


@register.simple_block_tag
def empty_state(content: str, title: str, icon: str = "inbox") -> str:
    return _component("empty_state", content=content, title=title, icon_name=icon)


@register.simple_tag(takes_context=True)
def post_button(context: Context, label: str, url: str, style: str = "", **hidden: Any) -> str:
    """Further keywords become hidden fields."""
    return _component(
        "post_button", csrf_token=context.get("csrf_token"), label=label, url=url, style=style, hidden=hidden
    )


@register.simple_block_tag(takes_context=True)
def confirm(
    context: Context,
    content: str,
    label: str,
    url: str,
    style: str = "",
    reason: bool = True,
    selection: bool = False,
    short: str = "",
    **hidden: Any,
) -> str:
    """A button that asks first. With `selection`, the rows ticked on the page are posted as `selected`."""
    values = {"label": label, "url": url, "style": style, "reason": reason, "selection": selection, "hidden": hidden}
    values |= {"short": short, "id": f"d{uuid4().hex[:8]}"}
    return _component("confirm", csrf_token=context["csrf_token"], content=content, **values)


@register.simple_tag
def chart(figure: Any, description: str, height: int = 260) -> str:
    return _component("chart", figure=charts.figure_json(figure), description=description, height=height)


@register.simple_block_tag
def capture(content: str) -> str:
    """With `as name`, lets one block be shown in two places."""
    return content


@register.filter
def control(field: BoundField) -> str:
    """A form field's widget, in Bootstrap's classes."""
    widget = field.field.widget
    if isinstance(widget, DateInput):
        widget.input_type = "date"
    if getattr(widget, "input_type", "") in ("checkbox", "radio"):
        return field.as_widget()
    classes = ["form-select" if isinstance(widget, Select) else "form-control", widget.attrs.get("class", "")]
    return field.as_widget(attrs={"class": " ".join([*classes, "is-invalid" if field.errors else ""]).strip()})
