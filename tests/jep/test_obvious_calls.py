import json

import jep


def test_an_event_and_its_keys_may_be_plain_dicts():
    key = jep.SigningKey.generate("a#1")
    event, keys = jep.sign(jep.judgment("a", {"n": 1.0}), key), {key.kid: key.public_jwk()}
    parsed = json.loads(event.json)
    assert jep.validate(parsed, keys).event == event
    assert jep.validate(parsed, keys).status == "valid"
    for change in {"who": "b"}, {"what": {"n": float("nan")}}, {1: 2}:
        assert jep.validate(parsed | change, keys).status == "invalid"
