import os
import signal
import subprocess

import psycopg
import pytest
from django.db import transaction
from django.utils.module_loading import import_string

from reconweb import jobs
from reconweb.models import Heartbeat, JobStatus
from reconweb.processes import end, manage, wait_until
from reconweb.runtime import queues
from reconweb.runtime.tasks import Task, run

TOY = {"DJANGO_SETTINGS_MODULE": "tests.running.toy_settings"}


def flows(home, name):
    (home / f"{name}.arrived").touch()
    wait_until((home / f"{name}.delivered").exists, what=f"{name} to be delivered")
    return True


def fail(*, now):
    raise ConnectionError("no route to redis://user:hunter2@cache/0")


def succeed(*, now):
    return 1


def find_nothing(*, now):
    return 0


def test_every_job_has_a_function_a_queue_and_known_followers():
    names = [job.name for job in jobs.JOBS]
    assert len(set(names)) == len(names)
    for job in jobs.JOBS:
        assert callable(import_string(job.function))
        assert job.queue in jobs.QUEUES
        assert set(job.then) <= set(names)


def test_a_failure_is_recorded_without_secrets_and_cleared_by_a_success(transactional_db):
    run(Task(jobs.Job("toy", f"{__name__}.fail", "upkeep", every=1)))
    status = JobStatus.objects.get()
    assert (status.error, status.succeeded_at) == ("ConnectionError: no route to redis://[hidden]@cache/0", None)
    run(Task(jobs.Job("toy", f"{__name__}.succeed", "upkeep", every=1)))
    status.refresh_from_db()
    assert status.error == ""
    assert status.succeeded_at >= status.started_at


@pytest.mark.parametrize(("function", "following"), [("succeed", ["decode"]), ("find_nothing", []), ("fail", [])])
def test_only_a_job_that_did_something_starts_the_next(transactional_db, function, following):
    job = jobs.Job("toy", f"{__name__}.{function}", "upkeep", every=1, then=("decode",))
    assert [str(task) for task in run(Task(job))] == following


def test_a_job_is_enqueued_after_the_commit_and_only_once(transactional_db, redis_server):
    with transaction.atomic():
        for _ in range(3):
            queues.wake("decode")
        assert queues.queue("decode").count == 0
    assert queues.queue("decode").count == 1


def test_waking_a_job_does_not_fail_while_redis_is_down(transactional_db, redis_server, caplog):
    redis_server.stop()
    queues.wake("decode")
    assert "Redis did not take a job" in caplog.text


def test_a_job_from_another_release_is_left_alone(db):
    queues.perform("invented-later", "item", "another argument")
    assert not JobStatus.objects.exists()


def test_work_flows_past_a_hanging_server_an_emptied_redis_and_killed_workers(start_workers, redis_server, home):
    pool, scheduler = start_workers(**TOY, TOY_SERVERS="hanging good")
    assert flows(home, "first")
    wait_until(JobStatus.objects.filter(job="stuck", error__contains="Timeout").exists, what="the timeout")
    assert JobStatus.objects.get(item="hanging").finished_at is None

    redis_server.empty()
    assert flows(home, "after-emptying")
    redis_server.stop()
    redis_server.start()
    assert flows(home, "after-restart")

    workers = Heartbeat.objects.exclude(role=Heartbeat.SCHEDULER)
    end(scheduler)
    assert not Heartbeat.objects.filter(role=Heartbeat.SCHEDULER).exists()
    children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pool.pid)], capture_output=True).stdout.split()
    wait_until(lambda: workers.filter(pid__in=children).count() == len(children), what="every heartbeat")
    for pid in children:
        os.kill(int(pid), signal.SIGKILL)
    wait_until(workers.filter(role="decode").exclude(pid__in=children).exists, what="a new worker")
    (home / "after-kill.polled").touch()
    queues.wake("decode")
    wait_until((home / "after-kill.delivered").exists, what="delivery by the new workers")


def test_work_goes_on_after_postgres_restarts(postgres_server, start_workers, process_env, home):
    env = TOY | {"DATABASE_URL": postgres_server.url}
    subprocess.run(manage("migrate", "--skip-checks", "--verbosity=0"), env=process_env(**env), check=True)
    start_workers(**env)
    assert flows(home, "before")
    postgres_server.restart(crash=True)
    with psycopg.connect(postgres_server.url, autocommit=True) as database:
        database.execute("DELETE FROM reconweb_jobstatus")
        assert flows(home, "after")
        succeeded = "SELECT 1 FROM reconweb_jobstatus WHERE job = 'deliver' AND succeeded_at IS NOT NULL"
        wait_until(lambda: database.execute(succeeded).fetchone(), what="the run to be recorded")


def test_without_redis_the_same_jobs_run_in_one_loop(start_command, home, capfd):
    start_command("worker", **TOY)
    assert flows(home, "first")
    assert "one loop" in capfd.readouterr().out
    wait_until(Heartbeat.objects.filter(role=Heartbeat.LOOP).exists, what="a heartbeat")
