from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.utils import timezone
from django.utils.html import format_html

from access.actors import Actor
from access.errors import Refused
from access.rights import Right
from ingestion.gateway import queries
from ingestion.gateway.models import AutoClientServer, Folder, Replica
from ui.admin import AuditedAdmin


@admin.register(AutoClientServer)
class AutoClientServerAdmin(AuditedAdmin):
    list_display = ("name", "enabled", "last_good_poll", "files_waiting", "problem", "test")
    fieldsets = (
        (None, {"fields": ("name", "enabled")}),
        ("Connection", {"fields": ("host", "port", "username", "secret_variable", "host_key")}),
        ("Folders", {"fields": [f"{folder}_folder" for folder in Folder]}),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[AutoClientServer]:
        return queries.servers()

    def last_good_poll(self, server: Any) -> datetime | str:
        return server.last_good_poll_at or "Never"

    def files_waiting(self, server: Any) -> int | None:
        return server.files_waiting

    def problem(self, server: Any) -> str | None:
        return server.last_error or None

    @admin.display(description="")
    def test(self, server: AutoClientServer) -> str:
        # It submits the list's own form, which carries the CSRF token.
        url = reverse("admin:gateway_autoclientserver_test", args=[server.pk])
        return format_html('<input type="submit" formaction="{}" value="Test connection">', url)

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.test_view)
        return [path("<int:pk>/test/", view, name="gateway_autoclientserver_test"), *super().get_urls()]

    def test_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        from ingestion.gateway import operations  # paramiko is slow to import, and every command loads the admin

        actor, now = Actor.of(request.user), timezone.now()
        actor.require(Right.CONFIGURE)
        server = get_object_or_404(AutoClientServer, pk=pk)
        check = None
        if request.method == "POST":
            if fingerprint := request.POST.get("fingerprint"):
                try:
                    operations.pin_host_key(server=server, fingerprint=fingerprint, actor=actor, now=now)
                except Refused as refusal:
                    messages.error(request, str(refusal))
            check = operations.check_connection(server=server, actor=actor, now=now)
        context = {"title": f"Test the connection to {server}", "opts": self.opts, "server": server, "check": check}
        return render(request, "admin/gateway/test_connection.html", self.admin_site.each_context(request) | context)


@admin.register(Replica)
class ReplicaAdmin(AuditedAdmin):
    """Only for looking."""

    list_display = ("name", "server", "kind", "archived_at", "same_name_other_bytes")
    list_filter = ("server", "kind", ("differs_from", admin.EmptyFieldListFilter))
    list_select_related = ("server",)
    search_fields = ("name__exact",)
    search_help_text = "A file's whole name."
    show_full_result_count = False

    def same_name_other_bytes(self, replica: Replica) -> str:
        return "Yes" if replica.differs_from_id else "No"

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
