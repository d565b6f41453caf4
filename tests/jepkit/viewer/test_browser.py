"""The pages in headless Chromium."""

import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import sync_playwright

from jepkit import Policy, Recorder
from tests.support import ledgers, require
from tests.support.cli import jepkit
from tests.support.controls import APPROVERS, approved
from tests.support.reviewing import coding_agent
from tests.support.viewing import crawl, edit, viewing

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
MARKUP = "\"'></title></svg></pre><img src=x><script>alert(1)</script>{{7*7}}"
HOSTILE = MARKUP + "\u202e\x1b"


@pytest.fixture
def tab():
    """Fails the test on any complaint of the browser, or a request for anything but a page."""
    require(chromium := shutil.which("chromium"), "Chromium")
    seen = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        tab = browser.new_page()
        for complaint in "console", "pageerror", "dialog":
            tab.on(complaint, lambda what: seen.append(what))
        requests = []
        tab.on("request", lambda request: requests.append((request.resource_type, request.url)))
        yield tab
        browser.close()
    assert not seen
    assert {kind for kind, _ in requests} == {"document"}
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for _, url in requests)


def record_markup(path):
    text = HOSTILE
    with Recorder(path, sync=False, approvers=APPROVERS) as recorder:
        recorder.declare_scope(recorded=text, on_request=text, not_recorded=text)
        policy = Policy(text, text, text, "2020-01-01", text)
        recorder.configure("clerk", model=text, rule=text, prompt=text, policies=[policy])

        @recorder.trace("clerk", text, side_effect="mutates", requires_approval=True)
        def pay(note):
            return {text: note}

        with recorder.decision("clerk", text, about=text, engagement=text) as decision:
            decision.read(text, source=text, version=text)
            decision.asked(text, tier=text, cost=1, response=text)
            decision.propose(text, reasons=["CODE"], why=text)
            decision.reviewed(text, notes=text)
            decision.moved("open", "paid")  # the recorder takes only codes here
            approved(recorder, pay, text, reason=MARKUP)
            with suppress(Exception), recorder.trace("clerk", text):
                raise type(text, (Exception,), {})(text)
            decision.did(text)
        key = recorder.ledger.signer(MARKUP)
        what = {"claim": text, "type": text, "side_effect": text, "status": "failed", text: text}
        what["error"] = {"type": text, "message": text}
        recorder.ledger.append([ledgers.entry(key, what, who=MARKUP, id=MARKUP)])


def check(tab):
    assert tab.locator("img, script").count() == 0
    assert not {"\u202e", "\x1b"} & set(tab.content())
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab.url


def test_markup_in_every_field_stays_text(path, tab):
    record_markup(path)
    jepkit("report", path, "-o", output := path.with_name("report.html"))
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(output.as_uri())
    check(tab)
    assert MARKUP + "\\u202e\\x1b" in tab.inner_text("main")
    assert tab.evaluate("getComputedStyle(document.querySelector('.card')).borderRadius") == "6px"
    with viewing(path) as client:
        addresses = [str(url) for url in crawl(client) if "/events/" not in url.path]
        size = len(ledgers.events(path))
    with viewing(path, "--with-evidence") as client:
        pages = [address.split("/", 4)[4] for address in addresses]
        for page in *pages, *(f"events/{n}" for n in range(1, size + 1)):
            tab.goto(f"{client.base_url}{page}")
            check(tab)
        tab.goto(str(client.base_url))
        tab.fill("[name=actor]", MARKUP)
        tab.click("button")
        tab.wait_for_url("**actor=*")
        check(tab)
        assert tab.input_value("[name=actor]") == MARKUP
        assert tab.locator("#events tbody tr").count() == 1


def test_an_auditor_follows_a_failure_and_then_sees_it_hidden(path, tab):
    with viewing(coding_agent(path)) as client:
        tab.goto(str(client.base_url))
        light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        tab.emulate_media(color_scheme="dark")
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light
        tab.select_option("[name=status]", "failed")
        tab.click("button")
        tab.wait_for_url("**status=failed*")
        assert tab.locator("#events td.what").all_inner_texts() == ["run_tests", "fetch"]
        tab.click("text=run_tests")
        tab.wait_for_url("**/events/18")
        failing = tab.locator("g.failing a").all_text_contents()
        assert [each.split()[0] for each in failing] == ["11", "16", "18"]
        tab.click("nav >> text=Totals")
        tab.wait_for_url("**/totals")
        assert tab.locator("[aria-label='Cost by tier'] rect").count() == 2
        assert tab.locator("[aria-label='Failures over time'] rect").count() >= 1

        edit(path, 11, b'"failed"', b'"success"')
        tab.fill("[name=name]", "11")
        tab.press("[name=name]", "Enter")
        tab.wait_for_url("**name=11")
        assert "first bad at position 11" in tab.inner_text("#verdict")
        assert tab.inner_text("h1 .tag") == "invalid"
