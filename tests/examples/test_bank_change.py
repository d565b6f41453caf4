from rdflib import Graph

from tests.support.cli import jepkit
from tests.support.controls import run_example

WHO_APPROVED_WHAT = """
    PREFIX prov: <http://www.w3.org/ns/prov#>
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
    PREFIX jk: <urn:x-jepkit:v1:>
    SELECT ?who ?what ?decided ?evidence WHERE {
        ?call rdfs:label ?what ;
            prov:qualifiedAssociation [ prov:hadRole jk:approver ; prov:agent/rdfs:label ?who ] ;
            jk:partOf ?decision .
        ?decision rdfs:label ?decided .
        ?read jk:partOf ?decision ; prov:used/jk:digest ?evidence .
    }
"""


def approvals(ledger, folder):
    jepkit("export", ledger, folder, "--format", "prov")
    rows = Graph().parse(folder / "provenance.ttl").query(WHO_APPROVED_WHAT)
    return {tuple(map(str, row)) for row in rows}


def test_explain_answers_every_question(path, tmp_path):
    change = run_example("bank_change", path).split()[-1]
    pinned = "--approvers", path.with_suffix(".approvers.json")
    jepkit("verify", path, *pinned)
    found = jepkit("explain", path, change, *pinned, "--with-evidence", "--json").json

    assert (found["risk"], found["lacks"]) == ("sensitive", [])
    assert found["about"]["value"] == "supplier-4711"
    email, notice = found["inputs"]
    assert (email["version"], email["effective_at"]) == ("8812", 1772323200)
    assert abs(email["observed_at"] - found["when"]) < 60
    assert (email["source"]["value"], notice["role"]) == ("mail://payables/8812", "outcome")
    [policy], [proposal], [review] = found["policies"], found["proposals"], found["reviews"]
    assert (policy["version"], policy["owner"], policy["effective"]) == (
        "7",
        "finance",
        "2026-01-01",
    )
    assert (found["rule"], found["models"][0]["model"]) == ("bank-change/4", "small-model-2026-01")
    calls = [(call["action"], call["approved"]) for call in found["calls"]]
    assert calls == [("call_registered_number", False), ("update_account", True)]
    assert (
        proposal["reasons"] == ["SUPPLIER_REQUEST"] and "account" in proposal["proposal"]["value"]
    )
    people = proposal["actor"], review["reviewer"], found["approvals"][0]["approver"]
    assert people == ("clerk", "payables-lead", "controller")
    states = [each["after"] for each in found["transitions"]]
    assert states == ["change-pending", "changed", "rejected-by-bank"]
    assert found["outcomes"][-1]["output"]["value"] == "the bank rejected the account"
    assert found["classification"] == "confidential"
    assert found["expires_at"] > found["when"] + 9 * 365 * 86400
    classes = {each["evidence_class"] for each in found["evidence"]}
    assert classes == {"source", "execution", "authority", "outcome"}

    [later] = found["later"]
    correction = jepkit("explain", path, later["position"], *pinned, "--json").json
    assert correction["earlier"]["position"] == found["position"]
    assert later["relation"] == correction["earlier"]["relation"] == "corrects"

    lines = jepkit("explain", path, change).out.splitlines()
    labels = [line.split()[0] for line in lines if line[:1].strip()]
    assert labels[:6] == ["Decision", "Risk", "Reasons", "Sources", "Approver", "Later"]
    assert max(map(len, lines)) <= 80

    assert approvals(path, tmp_path / "prov") == {
        ("controller", "update_account", "change_account", email["digest"]),
        ("controller", "update_account", "restore_account", notice["digest"]),
    }


def test_it_fails_when_the_approval_is_left_out(path, tmp_path):
    change = run_example("bank_change", path, "--skip-approval").split()[-1]
    out = jepkit("explain", path, change, status=1).out
    assert "Approver      nobody" in out
    assert "LACKS         approval: no valid approval admits update_account" in out
    assert approvals(path, tmp_path / "prov") == set()
