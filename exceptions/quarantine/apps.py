from django.apps import AppConfig


class QuarantineConfig(AppConfig):
    name = "exceptions.quarantine"
    label = "quarantine"
