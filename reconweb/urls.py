from django.contrib import admin
from django.urls import include, path

from reconweb import probes, system_page
from reconweb.audit_log import AuditLog

urlpatterns = [
    path("", include("ui.urls")),
    path("", include("ingestion.urls")),
    path("", include("exceptions.cases.urls")),
    path("audit", AuditLog.as_view(), name="audit_log"),
    path("healthz", probes.healthz, name="healthz"),
    path("readyz", probes.readyz, name="readyz"),
    path("metrics", probes.metrics, name="metrics"),
    path("system", system_page.system, name="system"),
    path("system/outbox/retry", system_page.retry_all, name="retry_all_messages"),
    path("system/outbox/<int:pk>/retry", system_page.retry, name="retry_message"),
    path("admin/", admin.site.urls),
]
