from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils import timezone

from access.actors import Actor
from access.errors import Refused
from reconweb.api.tokens import create_token


class Command(BaseCommand):
    help = "Prints, once, a bearer token that can read the API and request returns. Revoke it in the admin site."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the program that will use it")
        parser.add_argument("--read-only", action="store_true", help="it can't request returns")

    def handle(self, *, name: str, read_only: bool, **options: Any) -> None:
        try:
            _, secret = create_token(name=name, read_only=read_only, actor=Actor.command_line(), now=timezone.now())
        except Refused as refusal:
            raise CommandError(refusal) from None
        self.stdout.write(secret)
