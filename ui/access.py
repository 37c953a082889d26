"""Every view says who may use it. One that says nothing is closed to all.

This guards the door. An operation checks its `Actor` again, so that a command or the API can't get around it.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from access.rights import RIGHT_LABELS, Right

View = TypeVar("View", bound=Callable[..., Any])


class Open(Enum):
    TO_ALL = "all"
    TO_SIGNED_IN = "signed in"


Rule = Open | tuple[Right, ...]


def _declare(view: View, rule: Rule) -> View:
    view.right = rule  # type: ignore[attr-defined]
    return view


def needs(right: Right, *or_else: Right) -> Callable[[View], View]:
    """For a function view: any one of these rights will do. A class view sets `right`, to one or a tuple."""
    return lambda view: _declare(view, (right, *or_else))


def public(view: View) -> View:
    return _declare(view, Open.TO_ALL)


def signed_in(view: View) -> View:
    return _declare(view, Open.TO_SIGNED_IN)


def rule_of(view: Callable[..., Any]) -> Rule:
    """An empty tuple means that the view declares nothing."""
    declared = (
        getattr(view, "right", None)
        or getattr(view, "view_initkwargs", {}).get("right")
        or getattr(getattr(view, "view_class", None), "right", ())
    )
    return (declared,) if isinstance(declared, Right) else declared


def allows(rule: Rule, user: User | AnonymousUser) -> bool:
    if isinstance(rule, Open):
        return rule is Open.TO_ALL or user.is_authenticated
    return any(user.has_perm(right) for right in rule)


def guards_itself(route: str) -> bool:
    """The admin site asks for the right to configure, and the API for a token."""
    return route.startswith(("admin/", "api/"))


class AccessMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        rule = rule_of(view)
        if not rule and request.resolver_match and guards_itself(request.resolver_match.route):
            return None
        if allows(rule, request.user):
            return None
        if not request.user.is_authenticated:
            return ask_to_sign_in(request)
        if isinstance(rule, tuple) and rule:
            raise PermissionDenied(f"You need the right to {RIGHT_LABELS[rule[0]]}.")
        raise PermissionDenied("This page does not say who may use it, so no one may.")


def ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        # Else the sign-in form would be swapped into a corner of the page.
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    # An action's address can't be opened with a GET after signing in.
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
