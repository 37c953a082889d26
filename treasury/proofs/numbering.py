"""Whether one statement number may follow another."""

from datetime import date, timedelta

# Some banks write the day, in one of these ways, where the number belongs.
_DATES = ("%j", "%y%j", "%Y%j", "%d", "%m%d", "%y%m%d", "%Y%m%d")


def runs_on(before: tuple[date, int], after: tuple[date, int], *, missing: int = 0) -> bool:
    """Takes two days with their numbers. Each of the `missing` statements between them may have used one up."""
    (old_day, old), (new_day, new) = before, after
    if any(int(f"{old_day:{shape}}") == old and int(f"{new_day:{shape}}") == new for shape in _DATES):
        return True
    starts = [old]
    if old >= 99 and set(str(old)) == {"9"}:
        starts.append(0)
    # A bank may go by the day that it makes the statement, so the year can turn one statement early.
    if (year := (new_day + timedelta(days=1)).year) != old_day.year:
        width = len(str(new))
        starts += [0, *(int(prefix.ljust(width, "0")) for prefix in (str(year), str(year)[2:]) if width > 4)]
    # The same number every day is a bank that does not number.
    return any(0 <= new - start <= 1 + missing for start in starts)
