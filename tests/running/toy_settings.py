"""The product's settings with toy jobs, which leave their marks in RECON_HOME."""

import os
import threading

from reconweb import jobs
from reconweb.settings import *  # noqa: F403
from reconweb.settings import RECON_HOME

NEVER_AGAIN = 3600
jobs.JOBS = (
    jobs.Job("poll", f"{__name__}.poll", "poll", every=0.1, each=f"{__name__}.servers", then=("decode",)),
    jobs.Job("decode", f"{__name__}.decode", "decode", every=NEVER_AGAIN, then=("deliver",), parallel=True),
    jobs.Job("deliver", f"{__name__}.deliver", "deliver", every=NEVER_AGAIN),
    jobs.Job("stuck", f"{__name__}.hang", "upkeep", every=NEVER_AGAIN, timeout=1),
)


def servers():
    return os.environ.get("TOY_SERVERS", "good").split()


def poll(server, *, now):
    return hang(now=now) if server == "hanging" else _advance("arrived", "polled")


def decode(*, now):
    return _advance("polled", "decoded")


def deliver(*, now):
    return _advance("decoded", "delivered")


def hang(*, now):
    threading.Event().wait()


def _advance(before, after):
    return len([path.rename(path.with_suffix(f".{after}")) for path in RECON_HOME.glob(f"*.{before}")])
