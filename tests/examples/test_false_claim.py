import jep
from tests.support.cli import jepkit
from tests.support.controls import EXAMPLES, run_example

RUMOUR = "The repair cost 90 million."


def test_from_the_claim_to_its_source_and_configuration_and_on_to_catching_it(path):
    out = run_example("false_claim", path)
    assert "Uncited: ['Drivers are relieved.']" in out
    claim = out.split()[-1]

    [source] = jepkit("trace", path, claim, "--json").json["cites"]
    assert source["digest"] == jep.digest(RUMOUR.encode())
    assert "forum.example" in jepkit("show", path, source["position"], "--with-evidence").out
    assert "(UNCITED)" in jepkit("explain", path, claim).out

    then = jepkit("config", path, claim, "--with-evidence", "--json").json["configuration"]
    [policy] = then["policies"]
    assert (policy["version"], policy["content"]["value"]["accept"]) == ("1", ["official", "forum"])

    replay = "replay", path, "--rule", "false_claim:edit_again", "--with-evidence", "--json"
    [pinned] = jepkit(*replay, cwd=EXAMPLES).json["decisions"]
    assert (pinned["result"], pinned["configuration"]) == ("same", then["hash"])
    [newer] = jepkit(*replay, "--config", "latest", cwd=EXAMPLES, status=1).json["decisions"]
    assert newer["recorded"] == {"publish": True, "held": []}
    assert newer["replayed"] == {"publish": False, "held": [RUMOUR]}
    jepkit("verify", path)
