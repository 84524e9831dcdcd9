import asyncio

import pytest
from websockets.exceptions import InvalidStatus

from mizuoto.core import RequestError
from mizuoto.server import ServerConfig, create_app

KEY = {"authorization": "Bearer open-sesame"}


def opens(client, **options):
    try:
        with client.socket(**options):
            return True
    except InvalidStatus as refused:
        assert refused.response.status_code == 403  # noqa: PT017
        return False


def test_only_loopback_names_and_allowed_ones_are_answered(serve, refusal):
    client = serve(allowed_hosts=("TTS.example",))
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000", "app.localhost", "tts.example:443"):
        assert client.get("/health", headers={"host": host}).status_code == 200
    for host in (
        "other.example",
        "localhost.example",
        "127.0.0.1.example:80",
        "other.example@localhost",
        "0.0.0.0",
        "",
    ):
        assert refusal(client.get("/", headers={"host": host})) == (403, "host_not_allowed", None)


def test_other_sites_pages_are_refused(client, tts, refusal):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{client.url}.example"):
        response = client.post("/v1/engines/bell/licence/accept", json={"version": "2"}, headers={"origin": origin})
        assert refusal(response) == (403, "origin_not_allowed", None)
        assert not opens(client, origin=origin)
    assert not tts.engines.licence("bell").accepted
    assert client.get("/v1/models", headers={"sec-fetch-site": "cross-site"}).status_code == 403


def test_our_own_page_and_links_to_it_are_not(client):
    assert client.get("/v1/models", headers={"origin": client.url}).status_code == 200
    assert opens(client, origin=client.url)
    page = client.get("/", headers={"sec-fetch-site": "cross-site"})
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_an_allowed_origin_gets_cors(serve):
    origin = "http://localhost:5173"
    client = serve(allowed_origins=(origin,), api_key="open-sesame")
    asking = {
        "origin": origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    assert client.options("/v1/audio/speech", headers=asking).headers["access-control-allow-origin"] == origin
    response = client.post("/v1/audio/speech", json={"input": "Hi."}, headers=KEY | {"origin": origin})
    assert (response.status_code, response.headers["access-control-expose-headers"]) == (200, "*")


def test_every_route_needs_the_key_but_health_and_open_webuis_lists(serve):
    client = serve(api_key="open-sesame", allowed_hosts=("*",))
    paths = client.get("/openapi.json", headers=KEY).json()["paths"]
    routes = [(method, path.replace("{", "").replace("}", "")) for path, methods in paths.items() for method in methods]
    assert len(routes) > 12
    assert {route for route in routes if client.request(*route).status_code != 401} == {
        ("get", "/health"),
        ("get", "/v1/audio/models"),
        ("get", "/v1/audio/voices"),
    }
    assert client.get("/", headers={"host": "any.example"}).status_code == 200


def test_a_wrong_key(serve, refusal):
    client = serve(api_key="open-sesame", private_lists=True)
    for offered in (b"Bearer open", b"open-sesame", b"Bearer", b"Bearer \xe9"):
        response = client.get("/v1/audio/voices", headers={b"authorization": offered})
        assert refusal(response) == (401, "invalid_api_key", None)
    assert client.get("/v1/audio/voices", headers=KEY).status_code == 200


def test_a_websocket_needs_the_key_in_a_header_or_as_a_subprotocol(serve):
    client = serve(api_key="open-sesame")
    assert opens(client, additional_headers=KEY)
    assert opens(client, subprotocols=["bearer", "open-sesame"])
    assert not opens(client)
    assert not opens(client, subprotocols=["bearer", "open"])


def test_without_a_key_the_app_refuses_what_reached_it_beyond_loopback(tts):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": "/health", "headers": [(b"host", b"localhost")]}
    asyncio.run(create_app(tts)(scope | {"server": ("192.0.2.1", 80)}, None, send))
    assert (sent[0]["status"], b"no_api_key" in sent[1]["body"]) == (403, True)


def test_only_the_pages_own_files_are_served(client):
    assert client.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    for name in ("..%2fapp.py", "%2e%2e", "..%5capp.py", "nothing.js"):
        assert client.get(f"/static/{name}").status_code == 404


@pytest.mark.parametrize(
    "config",
    [
        {"allowed_hosts": ("*",)},
        {"allowed_hosts": ("tts.example:80",)},
        {"allowed_origins": ("*",)},
        {"allowed_origins": ("https://app.example/",)},
        {"api_key": "two words"},
    ],
)
def test_a_config_that_is_unsafe_or_cannot_work_is_refused(config):
    with pytest.raises(RequestError):
        ServerConfig(**config)
