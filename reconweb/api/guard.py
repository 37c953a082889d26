"""What every request passes before its route: the token, the rate and the size."""

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from ninja.errors import HttpError
from ninja.security import HttpBearer

from access.actors import Actor
from reconweb.api import tokens

BODY_BYTES = 16 * 1024


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        found = tokens.find_token(token.strip())
        if found is None:
            return None
        if not tokens.count_request(found, now=timezone.now()):
            raise HttpError(429, f"A token may make {settings.RECON_API_RATE:,} requests a minute.")
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length[:20]) > BODY_BYTES:
            raise HttpError(413, f"A request's body may have {BODY_BYTES:,} bytes.")
        return tokens.actor_of(found)
