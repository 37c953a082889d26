"""The RQ side: a job in Redis is only a name."""

import logging
from functools import cache

from django.conf import settings
from django.db import transaction
from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.serializers import JSONSerializer

from reconweb import jobs
from reconweb.runtime.tasks import Task, run, tasks_named

log = logging.getLogger(__name__)


@cache
def _redis(url: str) -> Redis:
    return Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5, retry=None)


def queue(name: str) -> Queue:
    return Queue(f"reconweb-{name}", connection=_redis(settings.REDIS_URL), serializer=JSONSerializer)


def enqueue(task: Task) -> None:
    """Does nothing if the same task is waiting already, as that run will find this work too."""
    waiting = queue(task.job.queue)
    copies = sum(job.description == str(task) for job in waiting.get_jobs())
    if not copies:
        waiting.enqueue(
            perform,
            args=(task.job.name, task.item),
            description=str(task),
            # `run` enforces the timeout. This one only tells RQ when to give a dead worker's job up.
            job_timeout=task.job.timeout + jobs.MINUTE,
            result_ttl=0,
            failure_ttl=jobs.HOUR,
        )


def wake(*names: str) -> None:
    """Starts these jobs once the transaction commits. Where that can't be done, the next tick does it."""

    def enqueue_all() -> None:
        try:
            for task in tasks_named(names):
                enqueue(task)
        except RedisError as error:
            log.warning("Redis did not take a job: %s", error)

    if settings.REDIS_URL:
        transaction.on_commit(enqueue_all)


def perform(name: str, item: str = "", *from_a_later_release: object) -> None:
    """What RQ calls. Releases run side by side, so this keeps its path and tolerates what it doesn't know."""
    job = next((job for job in jobs.JOBS if job.name == name), None)
    if job is None:
        log.info("Left a job for another release", extra={"job": name})
        return
    for following in run(Task(job, item)):
        enqueue(following)


class Worker(SimpleWorker):
    """Runs jobs in its own process, which keeps schemas compiled and connections open."""

    max_connection_wait_time = 2.0
    log_result_lifespan = False


def work(queue_name: str) -> None:
    # Not the shared connection: RQ lengthens its timeout, to block on the queue.
    connection = Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5)
    worker = Worker([queue(queue_name).name], connection=connection, serializer=JSONSerializer, worker_ttl=60)
    # Left to itself, RQ logs several lines for every tick of every job.
    worker.work(logging_level="WARNING")
