import json
from datetime import UTC, datetime, timedelta

from werkzeug.wrappers import Request, Response

from outbox.models import Destination, OutboxMessage

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
LATER = NOW + timedelta(minutes=5)


def add(*keys, group="ACCOUNT-1", destination=Destination.BACK_OFFICE, **body):
    OutboxMessage.objects.bulk_create(
        OutboxMessage(
            destination=destination, key=key, group=group, body=json.dumps({"id": key, **body}), created_at=NOW
        )
        for key in keys
    )


def ids(queue):
    return [body["id"] for body in queue.bodies()]


def keys_in(state, destination=Destination.BACK_OFFICE):
    messages = OutboxMessage.objects.filter(state=state, destination=destination)
    return list(messages.order_by("pk").values_list("key", flat=True))


def failing(*keys, code="InternalError", sender_fault=False):
    """For `aws.on_send`: HTTP 200, in which the entries with these keys failed and the others went through."""

    def answer(request, pass_on):
        call = json.loads(request.get_data())
        bad = [entry for entry in call["Entries"] if json.loads(entry["MessageBody"])["id"] in keys]
        call["Entries"] = [entry for entry in call["Entries"] if entry not in bad]
        result = {"Successful": []}
        if call["Entries"]:
            rest = Request.from_values(method="POST", headers=dict(request.headers), data=json.dumps(call))
            result = json.loads(pass_on(rest).get_data())
        result["Failed"] = [
            {"Id": entry["Id"], "SenderFault": sender_fault, "Code": code, "Message": f"Bad: {entry['MessageBody']}"}
            for entry in bad
        ]
        return Response(json.dumps(result))

    return answer
