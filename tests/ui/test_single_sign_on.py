"""Against a provider on loopback that signs real tokens."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth.models import User
from django.urls import include, path

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
urlpatterns = [path("oidc/", include("ui.oidc")), path("", include("reconweb.urls"))]
pytestmark = pytest.mark.urls(__name__)


@pytest.fixture
def sign_on(db, client, settings, monkeypatch):
    answers = {"/keys": {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}]}}

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answers[self.path]).encode())

        do_POST = do_GET

    def sign_on(*, audience="reconweb", key=KEY, verified=True):
        asked = dict(parse_qsl(urlsplit(client.get("/oidc/start").url).query))
        token = jwt.encode({"aud": audience, "nonce": asked["nonce"]}, key, "RS256", {"kid": "1"})
        answers["/token"] = {"id_token": token, "access_token": "a"}
        answers["/user"] = {"email": "Someone@example.com", "email_verified": verified}
        client.get("/oidc/callback", {"code": "c", "state": asked["state"]})
        return "_auth_user_id" in client.session

    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, route in {"AUTHORIZATION": "ask", "TOKEN": "token", "USER": "user", "JWKS": "keys"}.items():
            setattr(settings, f"OIDC_OP_{name}_ENDPOINT", f"http://127.0.0.1:{server.server_port}/{route}")
        settings.OIDC_RP_CLIENT_ID, settings.OIDC_RP_CLIENT_SECRET, settings.OIDC_RP_SIGN_ALGO = (
            "reconweb",
            "s",
            "RS256",
        )
        settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, "ui.oidc.Backend"]
        yield sign_on
        server.shutdown()


def test_the_provider_says_who_someone_is_and_gives_no_rights(sign_on, client):
    assert sign_on()
    assert User.objects.get().username == "someone@example.com"
    assert client.get("/").status_code == 403


@pytest.mark.parametrize("fault", [{"audience": "another"}, {"key": OTHER_KEY}, {"verified": False}])
def test_a_token_for_another_client_or_with_a_wrong_key_or_an_unverified_address_lets_no_one_in(sign_on, fault):
    assert not sign_on(**fault)
    assert not User.objects.exists()
