"""The limit on what a browser may send, and a field for several files."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def refuse_large_requests(serve: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Comes before the CSRF check, which would first write the whole body to disk."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length[:20]) > settings.RECON_UPLOAD_BYTES:
            return HttpResponse(render_to_string("413.html", {"limit": settings.RECON_UPLOAD_BYTES}), status=413)
        return serve(request)

    return middleware


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _FilesInput

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"data-max-bytes": settings.RECON_UPLOAD_BYTES, "data-max-files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(file) for file in data or [None]]
