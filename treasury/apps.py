from django.apps import AppConfig


class TreasuryConfig(AppConfig):
    name = "treasury"

    def ready(self) -> None:
        from reconciliation import signals
        from treasury import listeners

        signals.movements_changed.connect(listeners.mark_movements)
        signals.statements_reconciled.connect(listeners.mark_statements)
