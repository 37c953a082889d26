import pytest

PASSWORD = "a long enough password"


@pytest.fixture
def sign_in(client, user):
    for name in ("viewer", "operator"):
        person = user(name)
        person.set_password(PASSWORD)
        person.save()
    return lambda name, password, **more: client.post("/login", {"username": name, "password": password, **more})


def test_five_wrong_passwords_lock_that_name_out_and_no_other(sign_in):
    for _ in range(5):
        sign_in("viewer", "wrong")

    assert sign_in("viewer", PASSWORD).status_code == 429
    assert sign_in("operator", PASSWORD).status_code == 302


def test_signing_in_never_leads_to_another_site(sign_in):
    assert sign_in("viewer", PASSWORD, next="https://example.com/").url == "/"


def test_a_post_without_its_token_is_refused_and_pages_allow_no_foreign_script(client, user):
    client.force_login(user("operator"))
    client.handler.enforce_csrf_checks = True

    assert client.post("/accounts/switch").status_code == 403
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "script-src" not in policy
