"""Signs of life, written from a thread so that a long job doesn't look like a dead worker."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from reconweb.models import Heartbeat

log = logging.getLogger(__name__)

BEAT_SECONDS = 10
FORGET_AFTER = timedelta(hours=1)


@contextmanager
def beating(role: str) -> Iterator[None]:
    me = {"role": role, "host": socket.gethostname(), "pid": os.getpid(), "started_at": timezone.now()}

    def beat() -> None:
        now = timezone.now()
        if not Heartbeat.objects.filter(**me).update(seen_at=now):
            Heartbeat.objects.create(**me, seen_at=now)
            Heartbeat.objects.filter(seen_at__lt=now - FORGET_AFTER).delete()

    try:
        with repeating(beat, seconds=BEAT_SECONDS):
            yield
    finally:
        _attempt(Heartbeat.objects.filter(**me).delete)


@contextmanager
def repeating(action: Callable[[], object], *, seconds: float, first_after: float = 0) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        wait = first_after
        while not stop.wait(wait):
            _attempt(action)
            wait = seconds

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=2)


def _attempt(action: Callable[[], object]) -> None:
    try:
        action()
    except Exception as error:
        log.warning("Could not %s: %s", action.__name__, error)
    finally:
        connection.close()
