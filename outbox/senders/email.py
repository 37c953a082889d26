"""Emails, through Django's mail backend."""

import hashlib
import json
import smtplib
from collections.abc import Sequence
from contextlib import suppress
from email.utils import format_datetime
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives, get_connection

from outbox.models import OutboxMessage
from outbox.senders.base import Accepted, Failed, Result, Sender, Unavailable


class EmailSender(Sender):
    def __init__(self) -> None:
        self.connection = get_connection()

    def send(self, messages: Sequence[OutboxMessage]) -> list[Result]:
        return [self._send_one(message) for message in messages]

    def close(self) -> None:
        with suppress(OSError):
            self.connection.close()

    def _send_one(self, message: OutboxMessage) -> Result:
        content = json.loads(message.body)
        # The same on every try, so that a mail client shows a repeat once.
        digest = hashlib.sha256(f"{message.key} {message.created_at.timestamp()}".encode()).hexdigest()[:32]
        message_id = f"<{digest}@{urlsplit(settings.RECON_BASE_URL).hostname}>"
        email = EmailMultiAlternatives(
            content["subject"],
            content["text"],
            to=content["to"],
            connection=self.connection,
            headers={
                "Message-ID": message_id,
                "Date": format_datetime(message.created_at),
                "Auto-Submitted": "auto-generated",
            },
        )
        email.attach_alternative(content["html"], "text/html")
        try:
            self.connection.open()
            sent = email.send()
        except smtplib.SMTPRecipientsRefused as error:
            return _smtp_failure(*min(error.recipients.values()))
        except smtplib.SMTPDataError as error:
            return _smtp_failure(error.smtp_code, error.smtp_error)
        except OSError as error:
            raise Unavailable(type(error).__name__, error) from error
        except ValueError as error:
            return Failed("InvalidAddress", str(error), for_good=True)
        return Accepted(message_id) if sent else Failed("NoRecipient", "It has no address.", for_good=True)


def _smtp_failure(code: int, reply: bytes | str) -> Failed:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return Failed(f"SMTP {code}", text, for_good=code >= 500)
