import pytest
from django.test import Client
from django.utils import timezone

from access.actors import SYSTEM
from reconweb.api.tokens import create_token


class Caller:
    def __init__(self, secret):
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", query)

    def post(self, path, body):
        return self.client.post(f"/api/v1/{path}", body, content_type="application/json")

    def pages(self, path, **query):
        page = self.get(path, **query).json()
        yield page["items"]
        while page["next"]:
            page = self.client.get(page["next"]).json()
            yield page["items"]

    def all(self, path, field, **query):
        return [item[field] for page in self.pages(path, **query) for item in page]


@pytest.fixture
def api(db):
    return Caller(create_token(name="back office", actor=SYSTEM, now=timezone.now())[1])
