import time
from datetime import datetime, timedelta

from exceptions.quarantine import profiles, replays, runs
from exceptions.quarantine.models import RUNNING, Replay, Trial

# It shares its worker with the decoding of large files, so it hands back after this long.
_TURN = timedelta(seconds=5)


def work(*, now: datetime) -> int:
    """Each replay and preview gets a part in turn, so that a long one holds up no short one. Returns how many."""
    started, parts = time.monotonic(), 0
    while (elapsed := timedelta(seconds=time.monotonic() - started)) < _TURN:
        done = 0
        for replay in Replay.objects.filter(state__in=RUNNING).order_by("pk"):
            done += runs.advance(replay, replays.step, now=now + elapsed)
        for trial in Trial.objects.filter(state__in=RUNNING).order_by("pk"):
            done += runs.advance(trial, profiles.step, now=now + elapsed)
        if not done:
            break
        parts += done
    return parts
