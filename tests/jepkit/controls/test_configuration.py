import hashlib
import json
import pickle
import subprocess
import sys

import pytest

from jepkit import Policy, Recorder, Redaction, review
from jepkit.audit import verify
from jepkit.evidence import erase
from jepkit.review import configurations
from tests.support.cli import jepkit
from tests.support.controls import POLICY
from tests.support.recording import written
from tests.support.stores import sql


def of_type(path, name):
    return [event for event in written(path) if event.what["type"] == f"jepkit.{name}"]


def note(recorder, agent="editor"):
    return recorder.record(agent, {"type": "note"})


def test_it_is_stored_once_across_restarts_and_named_by_each_event(location):
    for _ in range(2):
        with Recorder(location, sync=False) as recorder:
            hash = recorder.configure("editor", prompt="Be brief.", model="m1", policies=[POLICY])
            note(recorder), note(recorder, "other")
    events = written(location)
    kinds = [event.what["type"].removeprefix("jepkit.") for event in events]
    assert kinds == ["policy", "configuration", "activation", *["note"] * 4]
    assert [event.what.get("config") for event in events[3:]] == [hash, None, hash, None]
    assert verify(location).status == "valid"


def test_racing_processes_store_one(path):
    Recorder(path).close()
    script = """if True:
        import sys, jepkit
        recorder = jepkit.Recorder(sys.argv[1], sync=False)
        policy = jepkit.Policy("p", "1", "legal", "2020-01-01", "text")
        print(flush=True), input()
        print(recorder.configure("editor", prompt="Be brief.", policies=[policy]))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", script, path], **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n"), racer.stdin.flush()
    assert len({racer.communicate()[0] for racer in racers}) == 1
    assert [racer.returncode for racer in racers] == [0] * 4
    assert len(written(path)) == 3


def test_going_back_shows_in_the_history(recorder, path):
    hashes = [recorder.configure("editor", prompt=prompt) for prompt in "ABBA"]
    assert len(of_type(path, "configuration")) == 2
    history = jepkit("config", path, "--json").json["activations"]
    assert [each["configuration"]["hash"] for each in history] == [*hashes[:2], hashes[0]]
    assert [each["changed"] for each in history] == [None, ["prompt"], ["prompt"]]


def test_an_event_leads_to_the_configuration_of_its_time(recorder, path, tmp_path):
    recorder.configure("editor", prompt="one\ntwo", model="m1")
    old = note(recorder).hash
    new = recorder.configure("editor", prompt="one\nthree", model="m2", policies=[POLICY])
    (keys := tmp_path / "keys.json").write_text(jepkit("keys", path).out)
    sealed = jepkit("config", path, old, "--keys", keys, home=tmp_path / "auditor").out
    assert "m1" in sealed and "(sealed)" in sealed and "two" not in sealed
    assert b"jepkit.access" not in b"".join(e for (e,) in sql(path, "SELECT event FROM entries"))

    lines = jepkit("config", path, old, new[12:24], "--with-evidence").out.splitlines()
    assert {"  - m1", "  + m2", "  -two", "  +three", "Policy refunds"} <= set(lines)
    [(last,)] = sql(path, "SELECT event FROM entries ORDER BY position DESC LIMIT 1")
    assert json.loads(last)["what"]["purpose"] == "config"


def test_a_secret_is_redacted_in_every_part_and_its_change_is_seen(recorder, path):
    def configure(pin):
        policy = Policy("door", f"v{pin % 2}", "ops", "2020-01-01", f"say {pin}")
        return recorder.configure(
            "a", prompt=f"use {pin}", settings={"pin": pin}, policies=[policy]
        )

    first, second = configure(48151623), configure(48151624)
    assert first != second
    assert "4815162" not in json.dumps([[e.what, e.evidence] for e in written(path)])
    out = jepkit("config", path, first, second, "--with-evidence").out
    assert out.count("differs only in what redaction") == 2


def test_the_hash_confirms_no_guess_without_the_ledger_s_secret(tmp_path):
    hashes = set()
    for name in "ab":
        with Recorder(tmp_path / name, sync=False) as recorder:
            hashes.add(recorder.configure("a", prompt="1234"))
        hashes.update(of_type(tmp_path / name, "configuration")[0].what["parts"].values())
    assert len(hashes) == 4
    assert hashlib.sha256(b'["prompt","1234"]').hexdigest() not in str(hashes)


def test_a_policy_s_version_means_one_thing(recorder, path):
    recorder.configure("a", model="m1", policies=[POLICY])
    recorder.configure("b", model="m2", policies=[POLICY])
    assert len(of_type(path, "policy")) == 1
    with pytest.raises(ValueError, match="give this one a new version"):
        recorder.configure("a", policies=[Policy("refunds", "3", "finance", "2020-01-01", "other")])


def test_what_was_erased_is_stored_anew_when_it_is_taken_up_again(recorder, path):
    hash = recorder.configure("a", prompt="Be brief.", policies=[POLICY])
    erase(
        path,
        digests=[
            of_type(path, "policy")[0].fields["ext"]["x-jepkit.evidence.v1"]["items"][0]["digest"]
        ],
    )
    assert "erased at" in jepkit("config", path, hash).out
    assert recorder.configure("a", prompt="Be brief.", policies=[POLICY]) == hash
    with review.open(path) as source:
        found = configurations.configuration(source, hash, evidence="restricted")
    assert found["configuration"]["policies"][0]["content"]["value"] == {"limit": 100}


def test_it_takes_no_subject_from_the_call_around_it(recorder, path):
    with recorder.context(subject="customer-9"):
        recorder.configure("a", prompt="Be brief.")
    assert erase(path, subjects=["customer-9"]).items == 0


def test_a_user_s_pattern_does_not_damage_the_hash(path):
    with Recorder(path, sync=False, redact=Redaction(values=[r"\d"])) as recorder:
        hash = recorder.configure("editor", prompt="x")
        assert note(recorder).event.fields["what"]["config"] == hash


def test_a_pickled_recorder_names_it_too(recorder, path):
    hash = recorder.configure("editor", prompt="x")
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).record('editor', {'type': 'far'})"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(recorder), check=True)
    assert written(path)[-1].what == {"type": "far", "config": hash}


def test_an_edited_configuration_is_not_shown(recorder, path):
    recorder.configure("editor", model="cheap-1")
    event = note(recorder).hash
    sql(path, "UPDATE entries SET event = CAST(replace(event, 'cheap-1', 'great-1') AS BLOB)")
    for arguments in [event], []:
        assert "great-1" not in jepkit("config", path, *arguments, status=1).out


@pytest.mark.parametrize(
    "parts", [{"prompt": object()}, {"tools": "one"}, {"model": 4}, {"policies": [POLICY, POLICY]}]
)
def test_bad_parts_are_refused_and_record_nothing(recorder, path, parts):
    with pytest.raises((TypeError, ValueError)):
        recorder.configure("a", **parts)
    assert written(path) == []
