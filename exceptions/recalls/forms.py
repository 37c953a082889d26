from typing import Any

from django import forms

from exceptions.recalls.models import ANSWER_REASONS, Recall
from exceptions.recalls.operations import known_uetr
from exceptions.returns.forms import note_field, reason_field, uetr_field


class AnswerForm(forms.Form):
    answers_seen = forms.IntegerField(widget=forms.HiddenInput)
    note = note_field()
    send = forms.TypedChoiceField(
        label="How it reaches the bank",
        choices=[("yes", "Send it through AutoClient"), ("no", "I will download it, and send it myself")],
        coerce="yes".__eq__,
        widget=forms.RadioSelect,
    )

    def __init__(self, data: Any = None, *, recall: Recall, status: str) -> None:
        initial = {"answers_seen": recall.answers.count(), "send": "yes"}
        super().__init__(data, initial=initial, auto_id=f"{status}-%s")
        self.fields["reason_code"] = reason_field(ANSWER_REASONS.get(status, {}))
        if not known_uetr(recall):
            self.fields["uetr"] = uetr_field()
        self.order_fields(["reason_code", "uetr", "note"])
