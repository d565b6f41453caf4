import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

import jep
from tests.support.core import JWKS, KEY, unsigned

COMMAND = [sys.executable, "-m", "jep.byoi"]


def ask(role, **request):
    return json.loads(subprocess.check_output([*COMMAND, role], input=json.dumps(request).encode()))


def test_the_official_suite_passes_in_all_three_roles(tmp_path):
    about = dict.fromkeys(["name", "version", "source", "revision", "independence"], "jepkit")
    (tmp_path / "about.json").write_text(json.dumps(about | {"reused_components": []}))
    subprocess.run(
        [
            *(shutil.which("jep-byoi", path=sysconfig.get_path("scripts")), "run"),
            *("--role", "producer", "--role", "verifier", "--role", "acceptance"),
            *("--implementation", tmp_path / "about.json", "--report", tmp_path / "report.json"),
            *("--adapter", json.dumps([*COMMAND, "adapter"]), "--timeout", "60"),
            *("--effect-probe", json.dumps([*COMMAND, "probe"])),
            *("--effect-scope", "rows of the table effects"),
        ],
        check=False,
    )
    results = json.loads((tmp_path / "report.json").read_text("utf-8"))["results"]
    assert [(each["assertion_id"], each["problems"]) for each in results if each["problems"]] == []
    assert [each["outcome"] for each in results] == ["pass"] * 37


def test_in_an_outage_sqlite_itself_fails_and_effects_stay_visible(tmp_path):
    place = {"state_dir": str(tmp_path), "acceptance_domain": "a"}
    delivery = {"operation": "validate", "mode": "acceptance", "keys": JWKS, **place}
    delivery["event_json"] = jep.sign(unsigned(), KEY).json.decode()
    ask("adapter", **delivery)
    ask("adapter", operation="set_state_availability", available=False, **place)
    (error,) = ask("adapter", **delivery)["result"]["errors"]
    assert "unable to open database file" in error["message"]
    assert ask("probe", operation="observe_effects", **place) == {"effect_count": 1}


def test_another_profile_is_not_passed_off_as_ours():
    assert "unsupported" in ask("adapter", operation="validate", mode="archival", profile="x509")


@pytest.mark.parametrize("request_", [b"", b"[1]", b'{"operation": "produce"}'])
def test_a_bad_request_gets_a_message(request_):
    run = subprocess.run([*COMMAND, "adapter"], input=request_, capture_output=True, check=False)
    assert (run.returncode, run.stdout) == (2, b"")
    assert run.stderr.startswith(b"cannot serve the request")
