from datetime import timedelta

from django import template
from django.db.models import Q, QuerySet

from ingestion.models import Payment
from reconciliation.models import Movement

register = template.Library()

# Unlike a UETR, an end-to-end id is often used again the next month.
_SETTLES_WITHIN = timedelta(days=10)


@register.simple_tag
def movements_settling(payment: Payment) -> QuerySet[Movement]:
    """Those with the payment's amount, and its UETR or end-to-end id."""
    named = Q(uetr=payment.uetr) if payment.uetr else Q(pk__in=[])
    if payment.reference:
        day = payment.value_date or payment.message.received_at.date()
        near = Q(reference=payment.reference, value_date__range=(day - _SETTLES_WITHIN, day + _SETTLES_WITHIN))
        named |= near & Q(uetr="") if payment.uetr else near
    same_money = Movement.objects.filter(amount=payment.amount, currency=payment.currency)
    return same_money.filter(named).select_related("account").order_by("sequence")[:10]
