from django.db import models
from django.db.models import Q

from banks.models import Account


class Member(models.Model):
    """A movement's place in the case of a break. One disagreement can take in several movements."""

    # No foreign key: a late twin may merge the movement away.
    movement_id = models.CharField(primary_key=True, max_length=32)
    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    case_key = models.CharField(max_length=128, db_index=True)
    # As they were when it was filed, so that an account is looked at again only when something has changed.
    version = models.PositiveIntegerField()
    cause = models.CharField(max_length=40)
    # The row outlives the break, so that the movement's page can still show the case.
    standing = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["account"], condition=Q(standing=True), name="standing_break_members")]
