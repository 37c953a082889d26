"""The base of every admin page, and the pages for users and groups."""

from typing import Any

from axes.utils import reset
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.db.models import Model, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils import timezone

from access.actors import Actor
from access.rights import Right
from outbox import audit


class NeedsConfigure:
    """One right stands in for Django's permissions per model. Mix it into inlines too."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(Right.CONFIGURE)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)


class AuditedAdmin(NeedsConfigure, admin.ModelAdmin):
    """Writes every add, change and delete to the audit log, with the values before and after."""

    # Fields whose values stay out of the log.
    unlogged: tuple[str, ...] = ()

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        form.before = self._stored(obj) if change else {}
        if change:
            # Only what was edited, so that a column that an operation wrote meanwhile is not put back.
            obj.save(update_fields=[field.name for field in self._fields(obj) if self._differs(obj, field)])
        else:
            obj.save()

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        self._record(request, form.instance, form.before, self._stored(form.instance))

    def save_formset(self, request: HttpRequest, form: ModelForm, formset: Any, change: bool) -> None:
        rows = [(row.instance, self._stored(row.instance)) for row in formset.forms if row.has_changed()]
        for row in formset.deleted_forms:
            self._record(request, row.instance, self._stored(row.instance), {})
        super().save_formset(request, form, formset, change)
        for instance, before in rows:
            if after := self._stored(instance):
                self._record(request, instance, before, after)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self._record(request, obj, self._stored(obj), {})
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet) -> None:
        for obj in queryset:
            self.delete_model(request, obj)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        obj = super().get_object(request, object_id, from_field)
        if obj is not None:
            obj._as_loaded = {field.attname: getattr(obj, field.attname) for field in self._fields(obj)}
        return obj

    @staticmethod
    def _fields(obj: Model) -> list[Any]:
        return [field for field in obj._meta.concrete_fields if not field.primary_key]

    @staticmethod
    def _differs(obj: Any, field: Any) -> bool:
        loaded = getattr(obj, "_as_loaded", None)
        return loaded is None or loaded[field.attname] != getattr(obj, field.attname)

    def _stored(self, obj: Model) -> dict[str, Any]:
        stored = type(obj)._default_manager.filter(pk=obj.pk).first() if obj.pk is not None else None
        return audit.snapshot(stored, leave_out=self.unlogged) if stored else {}

    def _record(self, request: HttpRequest, obj: Model, before: dict[str, Any], after: dict[str, Any]) -> None:
        audit.record_change(obj, before=before, after=after, actor=Actor.of(request.user), at=timezone.now())


admin.site.unregister([User, Group])


@admin.register(User)
class UserAdmin(AuditedAdmin, auth_admin.UserAdmin):
    unlogged = ("password",)
    list_display = ("username", "email", "roles", "is_active", "last_login")
    list_filter = ("groups", "is_active")
    actions = ("unlock",)
    readonly_fields = ("last_login", "date_joined")
    fieldsets = (
        (None, {"fields": ("username", "password", "first_name", "last_name", "email")}),
        ("Access", {"fields": ("is_active", "groups", "last_login", "date_joined")}),
    )
    add_fieldsets = ((None, {"fields": ("username", "email", "usable_password", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    @admin.action(description="Unlock after too many wrong passwords")
    def unlock(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            reset(username=user.username)
            audit.record("user.unlocked", subject=user, actor=Actor.of(request.user), at=timezone.now())
        self.message_user(request, "They can sign in again.")

    def roles(self, user: User) -> str:
        return "all rights" if user.is_superuser else ", ".join(group.name for group in user.groups.all())

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A name in the audit log must go on meaning one person. Make the user inactive instead."""
        return False

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        # Django's password page saves without `save_model`, and ends here.
        if request.resolver_match and request.resolver_match.url_name == "auth_user_password_change":
            audit.record("user.password_set", subject=obj, actor=Actor.of(request.user), at=timezone.now())
        return super().log_change(request, obj, message)


@admin.register(Group)
class GroupAdmin(AuditedAdmin, auth_admin.GroupAdmin):
    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        kwargs["queryset"] = Permission.objects.filter(content_type__app_label="access")
        return super().formfield_for_manytomany(db_field, request, **kwargs)
