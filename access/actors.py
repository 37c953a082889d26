"""Who is acting. Every operation that a person can start takes an `Actor`."""

import getpass
from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied

from access.errors import Refused
from access.rights import RIGHT_LABELS, Right


@dataclass(frozen=True)
class Actor:
    name: str
    rights: frozenset[Right]
    user: User | None = None

    @classmethod
    def of(cls, user: User | AnonymousUser) -> "Actor":
        if not isinstance(user, User):
            raise PermissionDenied("Sign in first.")
        return cls(user.get_username(), frozenset(right for right in Right if user.has_perm(right)), user)

    @classmethod
    def command_line(cls) -> "Actor":
        """Whoever has a shell on the server has the database too, so no right is withheld."""
        return cls(f"command line ({getpass.getuser()})", frozenset(Right))

    def require(self, *any_of: Right) -> None:
        if self.rights.isdisjoint(any_of):
            raise PermissionDenied(f"You need the right to {RIGHT_LABELS[any_of[0]]}.")

    def require_second_person(self, requested_by: str, right: Right = Right.APPROVE) -> None:
        self.require(right)
        if self.name == requested_by:
            raise Refused("A second person has to approve this: you asked for it.")


SYSTEM = Actor("Reconweb", frozenset(Right))
