from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from access.actors import Actor
from access.errors import Refused
from banks.channels import PAUSED, SETTING_LABELS
from reconciliation.rollout import operations
from reconciliation.rollout.naming import find_account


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
        ids, problems = [], []
        for typed in accounts:
            try:
                ids.append(find_account(typed).pk)
            except Refused as refusal:
                problems.append(str(refusal))
        if problems:
            raise CommandError("\n".join([*problems, "Nothing was switched."]))
        try:
            done = operations.switch(
                accounts=dict.fromkeys(ids),
                source=source,
                actor=Actor.command_line(),
                reason=reason,
                now=timezone.now(),
                force=force,
            )
        except Refused as refusal:
            hint = " --force overrides readiness." if isinstance(refusal, operations.NotReady) else ""
            raise CommandError(f"{refusal}\nNothing was switched.{hint}") from None

        state = "paused" if source == PAUSED else f"on {SETTING_LABELS[source]}"
        for account in done.unchanged:
            self.stdout.write(f"{account} is already {state}.")
        for switch in done.switches:
            forced = ", against red readiness" if switch.forced else ""
            effect = f"{switch.sent} sent, {switch.held} held, {switch.left} left as breaks"
            self.stdout.write(f"{switch.account} is now {state}{forced}: {effect}.")
