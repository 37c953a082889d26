import psycopg
from redis import Redis


def test_redis_comes_back_empty_at_the_same_address(redis_server):
    Redis.from_url(redis_server.url).set("key", "value")
    redis_server.stop()
    redis_server.start()
    assert Redis.from_url(redis_server.url).dbsize() == 0


def test_postgres_keeps_its_data_through_a_crash(postgres_server):
    with psycopg.connect(postgres_server.url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
    postgres_server.restart(crash=True)
    with psycopg.connect(postgres_server.url) as connection:
        assert connection.execute("SELECT number FROM kept").fetchall() == [(7,)]
