"""The admin's forms: lists and mappings as ticks and lines of text, never as JSON."""

import re
from typing import Any

from django import forms

from banks.channels import CHANNEL_LABELS
from banks.identifiers import bic11, is_bic, is_iban, normalise_account, normalise_bic
from banks.models import Account, Bank
from banks.profile import CODE_PAGES, TOLERANCE_HELP


class PairsField(forms.CharField):
    """A mapping, one `from = to` a line."""

    widget = forms.Textarea({"rows": 4, "cols": 50})
    line = re.compile(r"(.+?)\s*=\s*(.+)")
    example = "from = to"

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return "\n".join(f"{self.show(old)} = {self.show(new)}" for old, new in value.items())
        return value

    def clean(self, value: Any) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for number, line in enumerate(super().clean(value).splitlines(), 1):
            if not line.strip():
                continue
            if not (match := self.line.fullmatch(line.strip())):
                raise forms.ValidationError(f"Line {number} is not of the form {self.example}.")
            old, new = map(self.read, match.groups())
            if pairs.setdefault(old, new) != new:
                raise forms.ValidationError(f"Line {number} contradicts an earlier line.")
        return pairs

    def show(self, text: str) -> str:
        return text

    def read(self, text: str) -> str:
        return normalise_account(text)


class SubstitutionsField(PairsField):
    line = re.compile(r"(U\+[0-9A-Fa-f]{4}|.)\s*=\s*(U\+[0-9A-Fa-f]{4}|.)")
    example = "[ = Ä, with one character on each side"

    def show(self, text: str) -> str:
        return text if text.isprintable() and text.strip() else f"U+{ord(text):04X}"

    def read(self, text: str) -> str:
        character = chr(int(text[2:], 16)) if len(text) > 1 else text
        if character == "\0" or "\ud800" <= character <= "\udfff":
            raise forms.ValidationError(f"{text} is not a character that text can hold.")
        return character


class BankForm(forms.ModelForm):
    def clean_bic(self) -> str:
        bic = normalise_bic(self.cleaned_data["bic"])
        for other in Bank.objects.exclude(pk=self.instance.pk):
            if bic11(other.bic) == bic11(bic):
                raise forms.ValidationError(f"{other} has this BIC already.")
        return bic


class AccountForm(forms.ModelForm):
    channels = forms.MultipleChoiceField(
        label="Channels that send",
        choices=CHANNEL_LABELS,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="With none ticked, every intraday channel sends. Tick a statement where the bank sends nothing else.",
    )

    def clean_currency(self) -> str:
        return self.cleaned_data["currency"].upper()

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        number = normalise_account(data.get("number", ""))
        twins = Account.objects.filter(number=number, currency=data.get("currency")).exclude(pk=self.instance.pk)
        if is_iban(number) and (twin := twins.first()):
            raise forms.ValidationError(f"{twin} is already an account at {twin.bank}.")
        return data


class ProfileForm(forms.ModelForm):
    encoding = forms.ChoiceField(
        choices={"": "Work it out"} | CODE_PAGES, required=False, help_text="An XML declaration wins over this."
    )
    tolerances = forms.MultipleChoiceField(
        choices={tolerance.value: text for tolerance, text in TOLERANCE_HELP.items()},
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Each use leaves a warning on the message. None invents an amount, a currency or a direction.",
    )
    substitutions = SubstitutionsField(
        required=False, help_text="One a line, one character each, such as [ = Ä. Write a blank as U+0020."
    )
    account_aliases = PairsField(
        required=False, help_text="One a line: the account as the bank writes it = our account number."
    )

    def clean_branch_bic(self) -> str:
        bic = normalise_bic(self.cleaned_data["branch_bic"])
        if bic and not is_bic(bic):
            raise forms.ValidationError(f"{bic} is not a BIC of 8 or 11 characters.")
        return bic and bic11(bic)

    def clean_allowed_versions(self) -> str:
        names = re.findall(r"[^\s,;]+", self.cleaned_data["allowed_versions"])
        return " ".join(n.upper() if n.upper().startswith("MT") else n.lower() if "." in n else n for n in names)

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if bank := self.instance.bank if self.instance.pk else data.get("bank"):
            named = set(data.get("account_aliases", {}).values())
            for number in sorted(named - set(bank.accounts.values_list("number", flat=True))):
                self.add_error("account_aliases", f"{bank} has no account {number}.")
        return data
