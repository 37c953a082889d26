from django.apps import AppConfig


class ApiConfig(AppConfig):
    name = "reconweb.api"
    label = "api"
    verbose_name = "API"
