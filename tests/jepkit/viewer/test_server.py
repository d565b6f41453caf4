import re
import socket
import subprocess
import sys

import pytest

from jep.ledger import Ledger
from tests.support import ledgers
from tests.support.cli import jepkit
from tests.support.controls import refund, run_example
from tests.support.proofs import Firm
from tests.support.reviewing import coding_agent, positions
from tests.support.stores import sql
from tests.support.traces import write_trace
from tests.support.viewing import crawl, edit, links, listed, verdict, viewing, words

ACCOUNT = "DE02 5001"


def test_only_the_secret_the_own_host_and_reading_are_admitted(path):
    with viewing(coding_agent(path)) as client:
        base = client.base_url
        secret = base.path.strip("/")
        assert (base.host, len(secret)) == ("127.0.0.1", 32)
        wrong = (
            "/",
            "/totals",
            "/events/3",
            "/favicon.ico",
            f"/{secret[:-1]}/",
            f"/{secret}x/",
            "/é",
        )
        refused = [client.get(base.join(each)) for each in wrong]
        hosts = "example.org", f"example.org:{base.port}", f"localhost:{base.port}", "127.0.0.1:1"
        refused += [client.get("", headers={"Host": host}) for host in hosts]
        assert {page.status_code for page in refused} == {403}
        writes = [client.request(verb, "") for verb in ("POST", "PUT", "DELETE", "OPTIONS")]
        assert {page.status_code for page in writes} == {405}
        assert not any(secret in page.text for page in refused + writes)
        head = client.head("")
        assert head.status_code == 200 and not head.content
        for page in *refused, *writes, head, client.get("nothing"):
            policy = page.headers["content-security-policy"]
            assert policy.startswith("default-src 'none'") and "unsafe" not in policy
            names = "cache-control", "referrer-policy", "x-content-type-options"
            assert [page.headers[n] for n in names] == ["no-store", "no-referrer", "nosniff"]

        bad = ["status=x", "side_effect=x", "before=x", "after=-1", "before=" + "9" * 30, "a=b"]
        bad += ["since=soon", "since=1h&until=2h", "since=" + "9" * 400 + "d"]
        for query in bad:
            page = client.get(f"?{query}")
            assert page.status_code == 400 and "cannot be used" in page.text, query
        for query in "actor=%00%ff", "before=0", "after=999", "until=0001-01-01":
            assert "No event matches" in client.get(f"?{query}").text, query
        for missing in "events/99", "events/0", "events/%00", "events", "totals/1":
            assert client.get(missing).status_code == 404, missing
        assert "no part of a decision" in client.get("decisions/1").text


def test_what_cannot_run_is_exit_2(path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        run = jepkit("view", coding_agent(path), "--port", busy.getsockname()[1], status=2)
    assert "cannot listen" in run.err and not run.out
    assert "save it to a file" in jepkit("view", "-", status=2).err
    assert "nothing.db" in jepkit("view", path.with_name("nothing.db"), status=2).err


def test_help_works_without_the_extra():
    def run(*arguments):
        code = "import sys; sys.modules['jinja2'] = None; from jepkit.cli import main; main()"
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert run("--help").returncode == 0
    done = run("view", "audit.db")
    assert done.returncode == 2 and "extra 'view'" in done.stderr


def test_links_lead_everywhere_and_nothing_is_written_or_disclosed(path):
    run_example("bank_change", path)
    path.chmod(0o444)

    def files():
        return {each: (each.read_bytes(), each.stat().st_mtime) for each in path.parent.iterdir()}

    before, report = files(), jepkit("verify", path, "--json").json
    with viewing(path) as client:
        pages = crawl(client)
        front, decision = words(client.get("")), words(client.get("decisions/6"))
        call = words(client.get("events/18"))
        assert files() == before
    assert all(client.base_url.join(f"events/{n}") in pages for n in range(1, report["events"] + 1))
    for line in [*report["proven"], *report["unproven"]]:
        assert line.partition(" The longest delay")[0].replace("`", "") in front  # which grows
    assert "Not checked: that what was approved is what was proposed." in decision
    assert "controller approved the call at 17" in decision and "has all that" in decision
    assert "controller approved the call at 17" in call and "bank-change/4" in call
    assert not any(ACCOUNT in page.text for page in pages.values())


def test_each_reading_of_evidence_is_recorded_and_nothing_else(path):
    def readings():
        return sum(b'"jepkit.access"' in event for event in ledgers.events(path))

    run_example("bank_change", path)
    with viewing(path, "--with-evidence", "--classification", "internal") as client:
        assert ACCOUNT not in client.get("events/7").text + client.get("decisions/6").text
    before = readings()
    with viewing(path, "--with-evidence") as client:
        client.get(""), client.get("totals"), client.head("events/7"), client.head("decisions/6")
        assert readings() == before
        for count, page in enumerate(["events/7", "decisions/6", "events/7"], 1):
            shown = client.get(page)
            assert ACCOUNT in shown.text and verdict(shown) == "Valid"
            assert readings() == before + count


def test_a_reading_that_cannot_be_recorded_leaves_the_page_without_evidence(path, monkeypatch):
    run_example("bank_change", path)
    (keys := path.with_name("keys.json")).write_text(jepkit("keys", path).out)
    monkeypatch.setenv("JEPKIT_HOME", str(path.with_name("no-keys")))
    with viewing(path, "--keys", keys, "--with-evidence") as client:
        for name in "events/18", "decisions/6":
            page = words(client.get(name).raise_for_status())
            assert "It was not opened: cannot write" in page and ACCOUNT not in page
            assert "controller approved" in page


def test_filters_and_paging_are_those_of_log(tmp_path):
    firm = Firm(tmp_path)
    for number in range(20):
        firm.work(f"order {number % 2}&")
    firm.anchor()
    firm.recorder.close()
    with viewing(firm.location, "--tsa-root", tmp_path / "root.pem") as client:
        effects = ("side-effect", "mutates"), ("side-effect", "any")
        for name, value in ("engagement", "order 1&"), *effects, ("since", "1h"):
            logged = jepkit("log", firm.location, f"--{name}", value, "--limit", 0, "--json").json
            page = client.get("", params={name.replace("-", "_"): value})
            seen = listed(page)
            while earlier := [link for link in links(page.text) if "before=" in link]:
                seen += listed(page := client.get(client.base_url.join(earlier[0])))
            assert seen == positions(logged["events"])[::-1]
        assert len(seen) > 50
        assert re.search(r"Anchors ?Head \d+, stamped", words(client.get("")))


def test_every_change_to_a_ledger_is_noticed(location):
    coding_agent(location)
    with viewing(location) as client:
        assert "Valid ledger of 18 events" in words(client.get(""))
        with Ledger(location) as ledger:  # which keeps the changes in SQLite's journal
            size = ledgers.add(ledger)
            assert f"Valid ledger of {size} events" in words(client.get("totals"))
            edit(location, 4, b"planner", b"plannex")
            assert "First bad record: position 4" in words(client.get(""))
            assert verdict(client.get("events/18")) == "Invalid"
            edit(location, 4, b"plannex", b"planner")
            assert verdict(client.get("")) == "Valid"
        sql(location, "DELETE FROM evidence WHERE place / 65536 = 18")
        assert "Invalid ledger" in words(client.get("totals"))
        # `log` alone finds nothing wrong with this event.
        assert '<tr class="bad">' in client.get("?actor=tester").text
        assert "fails a check" in client.get("events/18").text
        for damage in "DELETE FROM entries WHERE position = 9", "DELETE FROM head":
            sql(location, damage)
            assert verdict(client.get("")) == "Invalid"
            assert {verdict(client.get(f"events/{n}")) for n in (1, 9, 16)} == {"Invalid"}


def test_a_ledger_that_is_gone_has_no_verdict_until_it_is_back(path):
    with viewing(coding_agent(path)) as client:
        away = path.rename(path.with_name("away"))
        page = client.get("")
        assert page.status_code == 503 and "Valid" not in words(page)
        path.write_bytes(away.read_bytes()[:8192])
        assert "Valid" not in words(client.get(""))
        away.replace(path)
        assert verdict(client.get("")) == "Valid"


def test_a_changed_export_is_noticed(path, tmp_path):
    jepkit("export", coding_agent(path), folder := tmp_path / "export")
    with viewing(folder) as client:
        assert verdict(client.get("")) == "Valid"
        events = folder / "events.jsonl"
        events.write_bytes(events.read_bytes().replace(b'"failed"', b'"passed"', 1))
        assert "first bad at position 11" in words(client.get(""))
        assert "do not rely on what it says" in client.get("events/11").text


def test_the_auditors_options_reach_the_verdict(path, tmp_path):
    refund(path)
    other = tmp_path / "other.db"
    with Ledger(other) as ledger:
        stranger = tmp_path / "head"
        stranger.write_bytes(ledger.head().note)
    with viewing(path, "--expect", stranger) as client:
        assert verdict(client.get("")) == "Invalid"
        assert not any("has all that" in page.text for page in crawl(client).values())


@pytest.mark.parametrize(
    ("folder", "options", "expected"),
    [
        ("jep-agent-sdk-2.1.8", [], "Valid"),
        ("agent-blackbox-0.2.0a0", ["--core", "0.6"], "Valid"),
        ("jep-api-0.6.0", [], "Invalid"),
    ],
)
def test_other_producers_traces(shared, folder, options, expected):
    folder = shared / "traces" / folder
    with viewing(folder / "events.jsonl", "--keys", folder / "keys.json", *options) as client:
        pages = crawl(client).values()
    assert len(pages) > 6 and set(map(verdict, pages)) == {expected}


def test_a_part_of_a_ledger_says_so_on_every_page(path, tmp_path):
    jepkit("prove", coding_agent(path), 18, "--bundle", "-o", bundle := tmp_path / "bundle.json")
    with viewing(bundle) as client:
        pages = crawl(client).values()
    assert all(verdict(page) == "Valid" and "only a part" in page.text for page in pages)


def test_records_of_any_shape_have_pages(tmp_path):
    shapes = [None, 5, "\ud800", [], {}, [{"a": 1e308}], 2**70, {"type": "jepkit.decision"}]
    names = "verb", "who", "id", "when", "what", "ref", "ext", "sig"
    records = [dict.fromkeys(names, shape) for shape in shapes]
    trace = write_trace(tmp_path / "trace.jsonl", *records, *shapes, b"\xff{", b"[" * 5000)
    with viewing(trace) as client:
        pages = crawl(client).values()
    assert len(pages) > 18 and set(map(verdict, pages)) == {"Invalid"}
    jepkit("report", trace, "-o", tmp_path / "report.html", status=1)
