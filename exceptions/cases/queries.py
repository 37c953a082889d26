from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import models
from django.db.models import F, Q, QuerySet, Value, When, Window
from django.db.models.functions import Abs, Greatest, RowNumber

from access.rights import Right
from exceptions.models import Case

DUE_SOON = timedelta(days=1)


def case_of(kind: str, key: object) -> Case | None:
    return Case.objects.filter(kind=kind, key=str(key)).select_related("owner").first()


def still_open(*kinds: str) -> QuerySet[Case]:
    cases = Case.objects.filter(state=Case.State.OPEN).select_related("bank", "account", "owner")
    return cases.filter(kind__in=kinds) if kinds else cases


def ranked(*kinds: str, now: datetime) -> QuerySet[Case]:
    """Open cases, with the one to work first at the top.

    `pressing` comes first: the case's urgency, raised by a deadline that is near or past. Then comes value. There is
    no exchange rate here, so the largest case in each currency goes before the second largest in any, and cases with
    no amount take their turns like one more currency. Age decides the rest.
    """
    deadline = models.Case(
        When(due_at__lte=now, then=Value(Case.Urgency.URGENT.value)),
        When(due_at__lte=now + DUE_SOON, then=Value(Case.Urgency.HIGH.value)),
        default=Value(Case.Urgency.NORMAL.value),
    )
    by_value = [Abs("amount").desc(nulls_last=True), F("opened_at").asc(), F("pk").asc()]
    return (
        still_open(*kinds)
        .annotate(pressing=Greatest("urgency", deadline, output_field=models.IntegerField()))
        .annotate(place=Window(RowNumber(), partition_by=[F("pressing"), F("currency")], order_by=by_value))
        .order_by("-pressing", "place", "opened_at", "pk")
    )


def possible_owners(*rights: Right) -> QuerySet[User]:
    names = [right.value.removeprefix("access.") for right in rights]
    by_group = Q(groups__permissions__codename__in=names, groups__permissions__content_type__app_label="access")
    directly = Q(user_permissions__codename__in=names, user_permissions__content_type__app_label="access")
    people = User.objects.filter(by_group | directly | Q(is_superuser=True), is_active=True)
    return people.distinct().order_by("username")
