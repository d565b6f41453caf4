"""The client against OpenSSL behind a real server, honest or not."""

import base64
import logging
import socket
import threading
import traceback
from datetime import UTC, datetime, timedelta

import pytest

from jep.errors import Fault, JepError
from jep.ledger import http
from jep.ledger.timestamp import client, load_certificates
from jepkit.demo.authority import throwaway_authority
from tests.support.tsa import openssl, openssl_authority


@pytest.fixture
def authority(tmp_path):
    with openssl_authority(tmp_path) as authority:
        yield authority


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(client.time, "sleep", taken.append)
    return taken


def ask(authority, url=None, **options):
    roots = load_certificates(authority.root.read_bytes())
    return client.request(b"head", url or authority.url, roots, **options)


def assert_openssl_accepts(folder, response, against="-data data"):
    (folder / "data").write_bytes(b"head")
    (folder / "reply.tsr").write_bytes(response)
    assert b"OK" in openssl(folder, f"ts -verify {against} -in reply.tsr -CAfile root.pem")


@pytest.mark.parametrize("behaviour", ["honest", 201])
def test_a_reply_is_returned_as_openssl_wrote_it(authority, behaviour):
    authority.behaviour = behaviour
    before = datetime.now(UTC)
    response, stamp = ask(authority)
    assert before <= stamp.latest <= datetime.now(UTC) + timedelta(seconds=1)
    assert (stamp.authority, stamp.policy, stamp.serial) == ("test-signer", "2.999.1", 2)
    assert authority.requests[0]["Content-Type"] == "application/timestamp-query"
    assert_openssl_accepts(authority.folder, response)


def test_each_request_has_its_own_nonce(authority):
    queries = set()
    for _ in range(2):
        ask(authority)
        queries.add((authority.folder / "query.tsq").read_bytes())
    assert len(queries) == 2


@pytest.mark.parametrize(
    ("behaviour", "code", "reason"),
    [
        ("other_nonce", "INVALID", "nonce"),
        ("no_nonce", "INVALID", "nonce"),
        ("other_digest", "INVALID", "stamps the digest 0000"),
        ("garbage", "INVALID", "damaged"),
        ("bare_token", "INVALID", "not a TimeStampResp"),
        ("reject", "REJECTED", "badAlg"),
    ],
)
def test_a_bad_reply_is_a_fault_and_not_retried(authority, behaviour, code, reason):
    authority.behaviour = behaviour
    with pytest.raises(Fault, match=reason) as caught:
        ask(authority)
    assert (caught.value.code, len(authority.requests)) == (f"ERR_TIMESTAMP_{code}", 1)


def test_an_unknown_authority_is_indeterminate(authority):
    with pytest.raises(Fault, match="no path") as caught:
        client.request(b"head", authority.url, [])
    assert caught.value.indeterminate


@pytest.mark.parametrize(
    ("behaviour", "reason", "requests"),
    [
        (500, "HTTP 500", 3),
        (429, "HTTP 429", 3),
        ((429, {"Retry-After": "9" * 5000}), "HTTP 429", 1),
        ("hang_up", "could not reach", 3),
        (404, "HTTP 404", 1),
        ("redirect", "HTTP 307", 1),
        ("huge", "over 65536 bytes", 1),
        ("compressed", "compressed", 1),
    ],
)
def test_a_failing_server_is_an_error_not_a_verdict(authority, behaviour, reason, requests):
    authority.behaviour = behaviour
    with pytest.raises(JepError, match=reason) as caught:
        ask(authority)
    assert not isinstance(caught.value, Fault)
    assert len(authority.requests) == requests


def test_passing_trouble_is_retried_with_back_off(authority, pauses):
    authority.behaviour = [503, "busy", (429, {"Retry-After": "5"})]
    assert ask(authority, attempts=4)[1].authority == "test-signer"
    assert pauses == [0.5, 1, 5]


@pytest.mark.timeout(30)
@pytest.mark.parametrize("behaviour", ["hang", "drip", "drip_headers"])
def test_the_deadline_ends_a_slow_exchange_and_its_thread(authority, behaviour):
    authority.behaviour = behaviour
    with pytest.raises(http.Unreachable, match=r"within 0\.3 s"):
        ask(authority, timeout=0.3)
    for thread in threading.enumerate():
        if thread.name == "jep-post":
            thread.join(10)
            assert not thread.is_alive()


def test_a_refused_connection_names_the_server(pauses):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(http.Unreachable, match=f"could not reach {url}: .*refused"):
            client.request(b"head", url, [])
    assert len(pauses) == 2


def test_loopback_goes_round_a_proxy(authority, monkeypatch, tmp_path):
    with openssl_authority(tmp_path / "proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        ask(authority)
    assert (len(authority.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("behaviour", [401, 500, "hang_up", "huge", "garbage", "reject"])
def test_credentials_reach_the_server_and_no_message(authority, behaviour, caplog):
    caplog.set_level(logging.DEBUG)
    authority.behaviour = behaviour
    url = authority.url.replace("//", "//ann:hunter%2F2@") + "?key=sesame"
    with pytest.raises(JepError) as caught:
        ask(authority, url, attempts=1)
    shown = "".join(traceback.format_exception(caught.value))
    assert "hunter" not in shown + caplog.text
    assert "sesame" not in shown
    assert base64.b64decode(authority.requests[0]["Authorization"].split()[1]) == b"ann:hunter/2"


@pytest.mark.parametrize(
    "url",
    [
        "ann:hunter@example.invalid",
        "ftp://ann:hunter@example.invalid",
        "http://ann:hunter/2@example.invalid",
        "http://hunter:1/2@example.invalid",
        "http://hunter:1#2@example.invalid",
        "http://ann:hunter@example.invalid:99999",
        "http://ann:hunter@",
        "",
    ],
)
def test_an_unusable_url_is_refused_without_being_shown(url):
    with pytest.raises(JepError, match="must look like") as caught:
        http.origin(url)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


def test_openssl_accepts_the_demo_authority(tmp_path):
    options = {"content_type": "application/timestamp-query", "timeout": 30, "limit": 9999}
    with throwaway_authority() as demo:
        (tmp_path / "root.pem").write_bytes(demo.root_pem)
        response, stamp = client.request(b"head", demo.url, load_certificates(demo.root_pem))
        assert "throwaway" in stamp.authority
        assert_openssl_accepts(tmp_path, response)

        openssl(tmp_path, "ts -query -data data -sha512 -cert -out query.tsq")
        reply = http.post(demo.url, (tmp_path / "query.tsq").read_bytes(), **options)
        assert_openssl_accepts(tmp_path, reply.body, "-queryfile query.tsq")

        (tmp_path / "no.tsr").write_bytes(http.post(demo.url, b"noise", **options).body)
        assert b"Status: Rejected" in openssl(tmp_path, "ts -reply -in no.tsr -text")
