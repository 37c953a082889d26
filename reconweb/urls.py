from django.contrib import admin
from django.urls import include, path

from reconweb.audit_log import AuditLog

urlpatterns = [
    path("", include("ui.urls")),
    path("audit", AuditLog.as_view(), name="audit_log"),
    path("admin/", admin.site.urls),
]
