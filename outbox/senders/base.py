"""What delivery asks of a destination."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from outbox.models import OutboxMessage

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Accepted:
    receipt: str


@dataclass(frozen=True)
class Failed:
    code: str
    # May quote the message, so it stays out of logs and emails.
    detail: str = ""
    for_good: bool = False

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"[:1000] if self.detail else self.code


Result = Accepted | Failed


class Unavailable(Exception):
    """The fault is the destination's, or our access to it. It says nothing against the messages."""

    def __init__(self, code: str, detail: object) -> None:
        self.failure = Failed(code, str(detail))
        super().__init__(code)


class Sender(ABC):
    batch_size = 1
    # Whether the destination keeps a group's messages in the order that it got them.
    ordered = False

    @abstractmethod
    def send(self, messages: Sequence[OutboxMessage]) -> list[Result]:
        """One result a message, in their order. Raises Unavailable."""

    def close(self) -> None:  # noqa: B027 - most senders keep nothing open
        """Ends a pass."""
