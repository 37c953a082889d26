from django.apps import AppConfig


class RolloutConfig(AppConfig):
    name = "reconciliation.rollout"
    label = "rollout"

    def ready(self) -> None:
        from reconciliation import signals
        from reconciliation.rollout import listeners

        signals.movements_changed.connect(listeners.mark_days)
        signals.statements_reconciled.connect(listeners.note_first_reports)
