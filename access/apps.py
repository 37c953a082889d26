from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from access.rights import GROUPS


class AccessConfig(AppConfig):
    name = "access"

    def ready(self) -> None:
        post_migrate.connect(_create_groups, sender=self)


def _create_groups(app_config: AppConfig, **kwargs: Any) -> None:
    from django.contrib.auth.management import create_permissions
    from django.contrib.auth.models import Group, Permission

    create_permissions(app_config, verbosity=0)
    permissions = {f"access.{p.codename}": p for p in Permission.objects.filter(content_type__app_label="access")}
    if permissions:
        for name, rights in GROUPS.items():
            Group.objects.get_or_create(name=name)[0].permissions.add(*(permissions[right] for right in rights))
