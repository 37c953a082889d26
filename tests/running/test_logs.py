import json
import logging

import pytest

from reconweb import probes
from reconweb.logs import Formatter

IBAN = "GB33BUKB20201555555555"


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, "reconweb")
    caplog.handler.setFormatter(Formatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_an_exception_is_logged_as_its_type_and_stack_without_its_text(lines):
    try:
        try:
            int("Maria Keller")
        except ValueError as error:
            raise RuntimeError("250.00 from Maria Keller") from error
    except RuntimeError as error:
        logging.getLogger("ingestion.toy").exception("File %s failed: %s", 7, error, extra={"job": "decode"})
    (line,) = lines()
    assert (line["message"], line["job"], line["level"]) == ("File 7 failed: RuntimeError", "decode", "ERROR")
    assert [each["type"] for each in line["exception"]] == ["builtins.RuntimeError", "builtins.ValueError"]
    assert __name__ in line["exception"][0]["stack"][0]
    assert "Keller" not in str(line)


@pytest.mark.parametrize(
    ("logger", "arguments", "expected"),
    [
        ("gunicorn.error", ("Error on %s, try %d", "/search?q=Keller", 2), "Error on [hidden], try 2"),
        ("library", ("Bad %d", "Keller"), "Bad %d"),
        ("library", ("GET /search?q=Keller failed",), "GET /search?[hidden] failed"),
        ("outbox.toy", ("No %s", "postgres://user:p@ss@db/recon"), "No postgres://[hidden]@db/recon"),
        ("banks.toy", (f"Unknown {IBAN}\nforged",), "Unknown [hidden]\nforged"),
    ],
)
def test_text_that_may_be_private_is_left_out(lines, caplog, logger, arguments, expected):
    record = logging.LogRecord(logger, logging.ERROR, "", 0, arguments[0], arguments[1:], None)
    caplog.handler.handle(record)
    assert [line["message"] for line in lines()] == [expected]


def test_a_failed_request_is_logged_by_its_route_and_not_its_query(lines, client, db, monkeypatch):
    def fail(_):
        raise KeyError("Keller")

    monkeypatch.setattr(probes, "JsonResponse", fail)
    client.raise_request_exception = False
    assert client.get("/healthz?q=Keller").status_code == 500
    assert (lines()[-1]["route"], lines()[-1]["status"]) == ("healthz", 500)
    assert "Keller" not in str(lines())
