"""What a load balancer, Kubernetes or Prometheus asks, with no session."""

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from ui.access import public


@public
@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """This process answers. It asks nothing of the database, whose failure a restart here would not mend."""
    return JsonResponse({"status": "ok"})


@public
@require_safe
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """This process can serve pages: the database answers, and has every migration of this release."""
    try:
        executor = MigrationExecutor(connection)
        status = "migrations pending" if executor.migration_plan(executor.loader.graph.leaf_nodes()) else "ok"
    except Error:
        status = "database unreachable"
    return JsonResponse({"status": status}, status=200 if status == "ok" else 503)


@public
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.RECON_METRICS_TOKEN
    if not token or not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        text = "Send the value of RECON_METRICS_TOKEN as a bearer token.\n"
        return HttpResponse(text, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    # Imported here, as every command loads the URLs.
    from reconweb.metrics import CONTENT_TYPE, exposition

    return HttpResponse(exposition(now=timezone.now()), CONTENT_TYPE)
