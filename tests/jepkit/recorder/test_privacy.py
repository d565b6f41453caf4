import contextlib
import json
import logging

import pytest

from jep import base64url
from jepkit import JepError, Recorder, Redaction
from tests.support.recording import written

SECRET = "Zq7xW2vK9mB4nC8dF1gH"
SHAPED = f"sk-{SECRET}"


def everything(path):
    return json.dumps([(event.fields, event.evidence) for event in written(path)])


def test_a_secret_in_every_parameter_is_found_nowhere(path, home, caplog, capfd, monkeypatch):
    caplog.set_level(logging.DEBUG)
    s, said = SHAPED, []
    labels = {"engagement": s, "subject": s}
    tsa = f"ftp://user:{SECRET}@127.0.0.1/"  # refused before any connection is made
    recorder = Recorder(path, anchor_every="1h", tsa=tsa, **labels)
    recorder.stamp(s, {"config": s})

    @recorder.trace(s, s, subject_from="password", **labels)
    def call(password, *args, **kwargs):
        yield {s: password}
        raise type(s, (Exception,), {})(password, s)

    with contextlib.suppress(Exception), recorder.context(**labels):
        list(call(SECRET, s, **{s: s}))
    with recorder.decision(s, s, input=s, **labels) as decision:
        decision.read(s, s)
        decision.asked(
            s, tier=s, input_tokens=s, output_tokens=s, cost=s, prompt=s, response=s,
            store_prompt=True, what={s: s},
        )  # fmt: skip
        decision.did(s)
        token = recorder.carry(recorder.handoff(s, s, agent=s, input=s, **labels))
        said.append(base64url.decode(token.split(".")[1]).decode())
    span = recorder.start(s, s, type=s, input=s, what={"note": s}, parent=token, **labels)
    span.attach({s: s, "bare": SECRET, "password": SECRET})
    span.finish(s, error=ValueError(s))
    recorder.record(s, {s: s, "password": SECRET}, evidence={s: s}, **labels)
    for option in "kind", "side_effect", "classification", "capture", "retention", "subject_from":
        with pytest.raises(ValueError) as raised:
            recorder.trace("a", **{option: s})(lambda: None)
        said.append(str(raised.value))

    def fail(entries):
        raise OSError(f"cannot reach postgresql://a:{SECRET}@db")

    with monkeypatch.context() as patch:
        patch.setattr(recorder.ledger, "append", fail)
        recorder.record("a", {"n": 1})
    with pytest.raises(JepError) as raised:
        recorder.close()

    assert len(written(path)) == 11
    assert "anchoring failed" in caplog.text
    said += [everything(path), caplog.text, *capfd.readouterr(), str(raised.value)]
    said += [
        f"{file} {file.read_bytes()}"
        for file in (*path.parent.rglob("*"), *home.rglob("*"))
        if file.is_file()
    ]
    assert not [text for text in said if SECRET in text]


def test_values_are_only_in_encrypted_evidence(recorder, path):
    with contextlib.suppress(ValueError), recorder.trace("a", input="Ann Example"):
        raise ValueError("Ann Example")
    assert everything(path).count("Ann Example") == 2
    assert not any(b"Ann Example" in file.read_bytes() for file in path.parent.iterdir())


def test_digest_capture_stores_no_content(path):
    with Recorder(path, capture="digest") as recorder, recorder.decision("a", input=1) as decision:
        decision.read(b"text", "source")
        decision.asked("m", prompt="p", response="r", store_prompt=True)
        decision.did(2)
    lines = [line for event in written(path) for line in event.evidence.values()]
    assert [list(line) for line in lines] == [["salt"]] * 6


def test_a_secret_is_followed_into_and_out_of_inner_calls(recorder, path, look):
    @recorder.trace("a", side_effect="read_only")
    def login(user, pin):
        look(f"checking {pin}")
        raise ValueError(f"{pin} is wrong")

    with pytest.raises(ValueError, match="48213977"), recorder.trace("a"):
        login("ann", 48213977)
    assert "48213977" not in everything(path)
    assert written(path)[-1].evidence["error"]["redacted"] is True


@pytest.mark.parametrize("secret", [SECRET, "hunter2"])
def test_what_a_function_with_a_secret_name_returns_is_secret(recorder, path, look, secret):
    @recorder.trace("a", side_effect="read_only")
    def get_password():
        return secret

    with recorder.trace("a"):
        assert look(get_password()) == secret
    assert secret not in everything(path)


def test_a_secret_argument_is_followed_past_many_others(recorder, path, look):
    @recorder.trace("a")
    def load(rows, password):
        look(password)
        return rows[-1]["token"]

    load([{"token": f"token-{n}x"} for n in range(2000)], SECRET)
    assert SECRET not in everything(path)
    assert "token-1999x" not in everything(path)


@pytest.mark.timeout(30)
def test_a_long_stream_of_secrets_takes_linear_time(recorder, path):
    @recorder.trace("a", side_effect="read_only")
    def rows():
        yield from ({"token": f"token-{n}x"} for n in range(30_000))

    assert len(list(rows())) == 30_000
    assert "token-" not in everything(path)


def test_a_secret_streamed_in_pieces(recorder, path):
    @recorder.trace("a", side_effect="read_only")
    def stream(text):
        yield from text

    list(stream(iter("hi")))
    list(stream(iter(f"use {SHAPED}")))
    plain, secret = (event.value("output")["yielded"] for event in written(path))
    assert (plain, secret) == (["h", "i"], ["use [REDACTED]"])


def test_own_rules_apply_to_values_and_labels(path):
    with Recorder(path, redact=Redaction(names=["iban"], values=[r"EMP-\d+"])) as recorder:
        recorder.trace("a", engagement="for EMP-77")(lambda iban, note: iban)("DE89XY", "EMP-77")
    assert "DE89XY" not in everything(path)
    assert "EMP-77" not in everything(path)


@pytest.mark.parametrize("result", [SECRET, ("bob", SECRET), [SECRET], 48213977])
def test_a_function_keeps_its_secret_name_under_another_action(recorder, path, result):
    def get_credentials():
        return result

    assert recorder.trace("a", "fetch")(get_credentials)() is result
    assert written(path)[-1].value("output") == "[REDACTED]"


def test_an_error_does_not_quote_the_secrets_of_its_object(recorder, path):
    class Client:
        def __init__(self):
            self.api_key, self.host = SECRET, "example"

        def send(self):
            raise OSError(f"{self.host} refused {self.api_key}")

    for call in (
        lambda: recorder.trace("a")(Client.send)(Client()),
        recorder.trace("a")(Client().send),
    ):
        with pytest.raises(OSError):
            call()
        assert written(path)[-1].value("error")["message"] == "example refused [REDACTED]"


def test_a_secret_streamed_in_pieces_of_bytes(recorder, path):
    @recorder.trace("a", side_effect="read_only")
    def download():
        yield from (b"use sk-", SECRET[:9].encode(), SECRET[9:].encode())

    list(download())
    assert written(path)[0].value("output")["yielded"] == [{"utf8": "use [REDACTED]"}]
