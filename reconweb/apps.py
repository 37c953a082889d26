from django.apps import AppConfig
from django.db.models.signals import post_save


class ReconwebConfig(AppConfig):
    name = "reconweb"

    def ready(self) -> None:
        from reconweb.audit_copy import copy_to_archive

        post_save.connect(copy_to_archive, sender="outbox.AuditEvent")
