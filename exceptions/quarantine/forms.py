from typing import Any

from django import forms
from django.db.models import Min

from banks.channels import Source
from banks.forms import AccountForm
from banks.identifiers import normalise_account
from banks.models import Account, a_week_ago
from exceptions.quarantine.accounts import waiting_like
from exceptions.quarantine.profiles import LATEST_MESSAGES
from ingestion.models import Entry, Statement


class NewAccountForm(AccountForm):
    channels = None  # type: ignore[assignment]

    class Meta:
        model = Account
        fields = ("bank", "number", "currency", "name", "source", "intraday", "publish_from", "blocked")
        help_texts = {
            "source": "Only this source's entries are sent. Choose Paused to look at them first.",
            "publish_from": "Movements booked before this day are never sent. Move it past what the back office has.",
        }

    def __init__(self, statement: Statement, data: Any = None) -> None:
        waiting = waiting_like(statement)
        days = Entry.objects.filter(statement__in=waiting).aggregate(Min("booking_date"), Min("value_date"))
        # Field 25 may have a BIC before the number, or the currency after it.
        number = normalise_account(statement.account_as_written).removesuffix(statement.currency).strip("/")
        initial = {
            "bank": statement.message.bank_id,
            "number": number.removeprefix(f"{statement.message.sender}/").removeprefix(
                f"{statement.message.sender[:8]}/"
            ),
            "currency": statement.currency,
            "source": Source.MT if waiting.filter(source=Source.MT).exists() else statement.source,
            "publish_from": min(filter(None, (a_week_ago(), *days.values()))),
        }
        super().__init__(data, initial=initial)


class AliasForm(forms.Form):
    account = forms.ModelChoiceField(Account.objects.none(), label="Our account")

    def __init__(self, statement: Statement, data: Any = None) -> None:
        super().__init__(data)
        fitting = {"bank": statement.message.bank_id, "currency": statement.currency}
        accounts = Account.objects.filter(**{name: value for name, value in fitting.items() if value})
        field: Any = self.fields["account"]
        field.queryset, field.label_from_instance = accounts, lambda account: f"{account} {account.name}"


class TrialForm(forms.Form):
    latest = forms.TypedChoiceField(
        label="Read again",
        coerce=int,
        empty_value=None,
        required=False,
        initial=LATEST_MESSAGES,
        choices={n: f"The bank's latest {n:,} messages" for n in (LATEST_MESSAGES, 10 * LATEST_MESSAGES)}
        | {"": "All of the bank's files"},
        help_text="Its files in quarantine are always read too.",
    )
