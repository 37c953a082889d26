from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from access.actors import Actor
from access.errors import Refused
from banks.channels import SETTING_LABELS
from reconciliation.rollout import operations
from reconciliation.rollout.naming import find_accounts


def _reason(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("it must not be empty")
    return text


class Command(BaseCommand):
    help = "Choose the source that feeds the back office. Several accounts are switched all together, or not at all."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", type=str.lower, choices=list(SETTING_LABELS))
        parser.add_argument(
            "accounts", nargs="+", metavar="ACCOUNT", help="a number or an alias; narrow it as NUMBER:EUR or NUMBER:BIC"
        )
        parser.add_argument("--reason", required=True, type=_reason, metavar="TEXT", help="goes in the audit log")
        parser.add_argument("--force", action="store_true", help="override red readiness; audited as that")

    def handle(self, *args: Any, source: str, accounts: list[str], reason: str, force: bool, **options: Any) -> None:
        try:
            done = operations.switch(
                accounts={account.pk: None for account in find_accounts(accounts)},
                source=source,
                actor=Actor.command_line(),
                reason=reason,
                now=timezone.now(),
                force=force,
            )
        except Refused as refusal:
            hint = " --force overrides readiness." if isinstance(refusal, operations.NotReady) else ""
            raise CommandError(f"{refusal}\nNothing was switched.{hint}") from None

        for account in done.unchanged:
            self.stdout.write(f"{account} is already {operations.state_of(source)}.")
        for switch in done.switches:
            self.stdout.write(operations.describe(source, [switch]))
