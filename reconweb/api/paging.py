"""Pages that start after the last row of the one before, so the millionth row costs what the first does."""

from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.errors import HttpError

Item = TypeVar("Item")


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000, description="Rows on a page.")
    cursor: str = Field("", description="Where to go on. It comes with `next`.")


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, or null on the last.")


def page(request: HttpRequest, rows: QuerySet[Any], paging: Paging, *key: str) -> dict[str, Any]:
    """`key` names the columns to order by, which are unique together."""
    signer = signing.Signer(salt=request.path)
    if paging.cursor:
        try:
            rows = rows.filter(_after(dict(zip(key, signer.unsign_object(paging.cursor), strict=True))))
        except signing.BadSignature:
            raise HttpError(422, "cursor: This is not a cursor of this list. Follow `next`, or start again.") from None
    found = list(rows.order_by(*key)[: paging.limit + 1])
    if len(found) <= paging.limit:
        return {"items": found, "next": None}
    query = request.GET.copy()
    query["cursor"] = signer.sign_object([str(getattr(found[-2], column)) for column in key])
    return {"items": found[:-1], "next": f"{request.build_absolute_uri(request.path)}?{query.urlencode()}"}


def _after(last: dict[str, str]) -> Q:
    (column, value), *rest = last.items()
    later = Q(**{f"{column}__gt": value})
    return Q(**{f"{column}__gte": value}) & (later | _after(dict(rest))) if rest else later
