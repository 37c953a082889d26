"""A bank's business days."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache

import holidays

from banks.models import Bank


@cache
def _calendar(code: str) -> holidays.HolidayBase:
    if code in holidays.list_supported_financial():
        return holidays.financial_holidays(code)
    if code in holidays.list_supported_countries():
        return holidays.country_holidays(code)
    return holidays.HolidayBase()


def is_business_day(bank: Bank, day: date) -> bool:
    return _calendar(bank.calendar or bank.bic[4:6]).is_working_day(day)


def add_business_days(bank: Bank, day: date, count: int) -> date:
    step = timedelta(days=1 if count > 0 else -1)
    for _ in range(abs(count)):
        day += step
        while not is_business_day(bank, day):
            day += step
    return day


def end_of_business_day(bank: Bank, day: date, count: int) -> datetime:
    """A deadline: the last minute, in the bank's zone, of the business day that is `count` from `day`."""
    return datetime.combine(add_business_days(bank, day, count), time(23, 59), bank.zone)


def business_days(bank: Bank, first: date, last: date) -> Iterator[date]:
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return (day for day in days if is_business_day(bank, day))
