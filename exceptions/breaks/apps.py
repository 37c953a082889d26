from django.apps import AppConfig


class BreaksConfig(AppConfig):
    name = "exceptions.breaks"
    label = "breaks"
