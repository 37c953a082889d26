from django.db import models

from access.rights import RIGHT_LABELS


class Rights(models.Model):
    """Has no table. Django's permissions need a model to hang on."""

    class Meta:
        managed = False
        default_permissions = ()
        permissions = [(right.value.removeprefix("access."), f"Can {label}") for right, label in RIGHT_LABELS.items()]
