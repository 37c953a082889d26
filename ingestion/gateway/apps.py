from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "ingestion.gateway"
    label = "gateway"
    verbose_name = "AutoClient"
