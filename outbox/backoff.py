from datetime import timedelta

LONGEST_SECONDS = 60


def back_off(failures: int) -> timedelta:
    """2, 4, 8 ... seconds. Never long, as client money may be waiting."""
    return timedelta(seconds=min(2**failures, LONGEST_SECONDS))
