"""Against librdkafka's mock cluster, which speaks the protocol on loopback."""

import json
import socket

import pytest

from outbox import queries
from outbox.delivery import deliver
from outbox.models import Destination
from tests.outbox.helpers import NOW, add, ids, keys_in

kafka = pytest.importorskip("confluent_kafka", reason="confluent-kafka is not installed")
pytestmark = pytest.mark.django_db
EVENTS = Destination.EVENTS


@pytest.fixture
def read_topic(settings):
    cluster = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    metadata = cluster.list_topics(settings.RECON_KAFKA_TOPIC, timeout=10)
    [broker] = metadata.brokers.values()
    settings.RECON_KAFKA_BROKERS = f"{broker.host}:{broker.port}"
    consumer = kafka.Consumer({"bootstrap.servers": settings.RECON_KAFKA_BROKERS, "group.id": "treasury"})

    def read(count):
        partitions = metadata.topics[settings.RECON_KAFKA_TOPIC].partitions
        consumer.assign([kafka.TopicPartition(settings.RECON_KAFKA_TOPIC, number, 0) for number in partitions])
        return [(record.key().decode(), json.loads(record.value())["id"]) for record in consumer.consume(count, 10)]

    yield read
    consumer.close()


def test_events_arrive_in_order_under_their_account_and_one_too_large_is_refused_alone(read_topic):
    add("a1", "a2", group="A", destination=EVENTS)
    add("huge", group="B", destination=EVENTS, text="x" * 2_000_000)
    add("b1", group="B", destination=EVENTS)

    deliver(EVENTS, now=NOW)

    assert sorted(read_topic(3), key=lambda record: record[0]) == [("A", "a1"), ("A", "a2"), ("B", "b1")]
    assert (keys_in("sent", EVENTS), keys_in("refused", EVENTS)) == (["a1", "a2", "b1"], ["huge"])


def test_a_silent_cluster_is_an_outage_that_delays_no_entry(settings, back_office):
    add("event", destination=EVENTS)
    add("entry")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.RECON_KAFKA_BROKERS = f"127.0.0.1:{silent.getsockname()[1]}"
        settings.RECON_KAFKA_OPTIONS = {"message.timeout.ms": 100}
        deliver(EVENTS, now=NOW)
    deliver(Destination.BACK_OFFICE, now=NOW)

    assert keys_in("waiting", EVENTS) == ["event"]
    assert "TIMED_OUT" in queries.status(EVENTS).outage.error
    assert ids(back_office) == ["entry"]
