from django.contrib import admin
from django.urls import include, path

from reconweb import probes
from reconweb.audit_log import AuditLog

urlpatterns = [
    path("", include("ui.urls")),
    path("audit", AuditLog.as_view(), name="audit_log"),
    path("healthz", probes.healthz, name="healthz"),
    path("readyz", probes.readyz, name="readyz"),
    path("admin/", admin.site.urls),
]
