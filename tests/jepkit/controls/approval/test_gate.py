import asyncio
import json
import multiprocessing
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import jep
from jep.ledger import custody, read
from jepkit import AlreadyRun, ApprovalRefused, JepError, Recorder
from jepkit.audit import Options, verify
from jepkit.controls.approval.messages import Request, Token
from tests.support.approvals import ALICE, APPROVERS, BOB, MALLORY, Shop, answer, asked, key_file
from tests.support.recording import written


def of_type(location, kind):
    return [event for event in written(location) if event.what["type"] == f"jepkit.{kind}"]


def refusals(shop):
    return [event.what["code"] for event in of_type(shop.location, "refusal")]


def assert_valid(location):
    report = verify(location, options=Options(approvers=APPROVERS))
    assert report, report.findings
    return report.details["approvals"]["approved"]


def test_a_call_runs_once_approved_and_only_once(location):
    shop = Shop(location)
    request = shop.ask("A-17", 2500)
    assert shop.paid == []
    token = answer(request)
    assert shop.spend(token, "A-17", cents=2500) == "done"
    for again in (token, answer(request), answer(request, BOB)):
        refusal = shop.refused(again, "A-17", 2500)
        assert (refusal.code, refusal.request) == ("ERR_APPROVAL_USED", request)
    asking, approval, start, _, *rest = written(location)
    assert asking.value("view") == json.loads(request)["view"]
    assert (approval.fields["verb"], approval.fields["who"]) == ("V", "alice")
    assert list(approval.parents) == [asking.hash]
    assert list(start.parents) == [approval.hash]
    assert start.position == approval.position + 1
    assert [event.what["type"] for event in rest] == ["jepkit.refusal"] * 3
    assert assert_valid(location) == 1
    shop.recorder.close()


def test_a_refusal_is_recorded_and_spends_nothing(shop, tmp_path):
    request = shop.ask("A-17", api_key="first-secret")
    token, other = answer(request), Shop(tmp_path / "other.db")
    foreign = answer(other.ask("A-17", api_key="first-secret"))
    twin = jep.SigningKey.generate("alice#1")
    for tokens, secret, code in [
        (token, "other-secret", "ERR_APPROVAL_MISMATCH"),
        (foreign, "first-secret", "ERR_APPROVAL_MISMATCH"),
        (token[:-9], "first-secret", "ERR_APPROVAL_MALFORMED"),
        ("", "first-secret", "ERR_APPROVAL_MALFORMED"),
        (answer(request, MALLORY), "first-secret", "ERR_APPROVER_UNLISTED"),
        (answer(request, MALLORY, reject=True), "first-secret", "ERR_APPROVER_UNLISTED"),
        (answer(request, twin), "first-secret", "ERR_SIGNATURE_INVALID"),
        (answer(request, who="bob"), "first-secret", "ERR_KEY_NOT_BOUND_TO_ACTOR"),
    ]:
        assert shop.refused(tokens, "A-17", api_key=secret).code == code == refusals(shop)[-1]
    wrapped = f"\ufeff {token[:70]}\r\n  {token[70:]}\n"
    assert shop.spend(wrapped, "A-17", api_key="first-secret") == "done"
    assert assert_valid(shop.location) == 1


def test_a_token_is_for_one_tool_of_one_agent(shop):
    token = answer(shop.ask("A-17"))
    for agent, action in [("support", "refund"), ("billing", "charge")]:
        gate = shop.recorder.trace(agent, action, requires_approval=True)
        tool = gate(lambda order, cents=100, api_key=None: pytest.fail("it ran"))
        with shop.recorder.approval(token), pytest.raises(ApprovalRefused) as refusal:
            tool("A-17")
        view = Request.read(refusal.value.request).view
        assert (view["agent"], view["tool"]) == (agent, action)


def test_a_block_covers_one_call(shop):
    with shop.recorder.approval(answer(shop.ask("A-17"))):
        shop.refund("A-17")
        asked(shop.refund, "A-17")
    assert len(shop.paid) == 1


def test_a_token_expires(shop, monkeypatch):
    request = shop.ask("A-17")
    token, later = answer(request), time.time() + 86402
    monkeypatch.setattr(time, "time", lambda: later)
    refusal = shop.refused(token, "A-17")
    assert refusal.code == "ERR_APPROVAL_EXPIRED"
    with pytest.raises(jep.Fault, match="expired"):
        answer(request)
    assert shop.spend(answer(refusal.request), "A-17") == "done"


def test_a_rejection_blocks_its_request_for_good(shop):
    request = shop.ask("A-17")
    approval, rejection = answer(request), answer(request, BOB, reject=True, reason="no receipt")
    assert shop.refused(rejection, "other arguments").code == "ERR_APPROVAL_REJECTED"
    for tokens in (approval, rejection, [approval, rejection]):
        assert shop.refused(tokens, "A-17").code == "ERR_APPROVAL_REJECTED"
    assert [event.what["result"] for event in of_type(shop.location, "approval")] == ["rejected"]
    assert of_type(shop.location, "refusal")[0].value("approvals")[0]["reason"] == "no receipt"
    assert assert_valid(shop.location) == 0


def test_an_edit_admits_only_the_edited_arguments(shop):
    token = answer(shop.ask("A-17", 2500, "the-secret"), edits={"cents": 2000.0})
    for arguments in [(2500, "the-secret"), (2000, "the-secret"), (2000.0, "another")]:
        assert shop.refused(token, "A-17", *arguments).code == "ERR_APPROVAL_MISMATCH"
    with shop.recorder.approval(token) as given:
        shop.refund(**{"order": "A-17", "cents": 2500, "api_key": "the-secret"} | given.edits)
    assert repr(shop.paid) == "[('A-17', 2000.0)]"
    assert assert_valid(shop.location) == 1


def test_a_void_edit_makes_no_request_for_its_own_arguments(shop):
    request = shop.ask("A-17", 2500)
    token = answer(request, MALLORY, edits={"cents": 9000})
    assert shop.refused(token, "A-17", 9000).request == request
    assert len(of_type(shop.location, "approval-request")) == 1


def test_the_edits_in_a_token_cannot_be_changed(shop):
    token = answer(shop.ask("A-17", 2500), edits={"cents": 2000})
    prefix, _, body = token.partition(".")
    altered = jep.base64url.decode(body).replace(b'"cents":"2000"', b'"cents":"9000"')
    token = f"{prefix}.{jep.base64url.encode(altered).decode()}"
    assert shop.refused(token, "A-17", 9000).code == "ERR_APPROVAL_MALFORMED"


def test_two_approvers_are_two_people_with_two_keys(tmp_path):
    spare = jep.SigningKey.generate("alice#2")
    alias = jep.SigningKey(ALICE._secret[:32], "carol#1")
    listed = jep.Keys.of(key.public for key in (ALICE, BOB, spare, alias))
    shop = Shop(tmp_path / "audit.db", listed, people=2)
    request = shop.ask("A-17")
    first = answer(request)
    for second in ([], [first], *([answer(request, key)] for key in (ALICE, spare, alias))):
        refusal = shop.refused([first, *second], "A-17")
        assert (refusal.code, refusal.request) == ("ERR_APPROVAL_MISSING", request)
    edited = [answer(request, key, edits={"cents": 5}) for key in (ALICE, BOB)]
    assert shop.refused([first, edited[1]], "A-17", 5).code == "ERR_APPROVAL_MISMATCH"
    assert shop.spend(edited, "A-17", 5) == "done"
    assert assert_valid(shop.location) == 1


def test_no_requester_may_approve(tmp_path):
    with Recorder(tmp_path / "audit.db") as plain:
        held = plain.ledger.signer("clerk")
    keys = [held, *(jep.SigningKey.generate(f"{n}#9") for n in ("billing", "boss", "planner"))]
    shop = Shop(tmp_path / "audit.db", jep.Keys.of(key.public for key in keys))
    with shop.recorder.trace("boss"), shop.recorder.trace("planner"):
        request = shop.ask("A-17")
    for key in keys:
        assert shop.refused(answer(request, key), "A-17").code == "ERR_APPROVAL_BY_REQUESTER"
    token = answer(shop.ask("A-17"), keys[2])
    with shop.recorder.context(shop.recorder.handoff("billing", "refund", agent="boss")):
        assert shop.refused(token, "A-17").code == "ERR_APPROVAL_BY_REQUESTER"


def test_a_key_stops_counting_when_revoked_or_unlisted(tmp_path):
    listed = key_file(tmp_path / "approvers.json", ALICE, BOB)
    shop = Shop(tmp_path / "audit.db", listed)
    request = shop.ask("A-17")
    custody.revoke(shop.recorder.ledger, "alice")  # before she ever approved anything
    assert shop.refused(answer(request), "A-17").code == "ERR_KEY_REVOKED"
    for jwk, code in [
        ({"revoked": True}, "ERR_KEY_REVOKED"),
        ({"exp": 5}, "ERR_KEY_NOT_VALID_AT_EVENT_TIME"),
        ({"kid": "carol#1"}, "ERR_APPROVER_UNLISTED"),
    ]:
        listed.write_text(json.dumps(BOB.public_jwk() | jwk))
        assert shop.refused(answer(request, BOB), "A-17").code == code
    assert verify(shop.location)


@pytest.mark.parametrize(("kid", "actors"), [("alice", None), ("key-7", ("alice",))])
def test_a_kid_need_not_have_a_number(tmp_path, kid, actors):
    key = jep.SigningKey.generate(kid)
    listed = jep.Keys.of([replace(key.public, actors=actors)])
    shop = Shop(tmp_path / "audit.db", listed)
    token = answer(shop.ask("A-17"), key, who=actors and "alice")
    assert Token.read(token).event.identity[0] == "alice"
    shop.spend(token, "A-17")
    assert verify(shop.location, options=Options(approvers=listed))


def test_a_gate_that_could_never_open_fails_at_once(shop, tmp_path):
    with pytest.raises(JepError, match="approvers="):
        Recorder(tmp_path / "plain.db").trace("billing", requires_approval=True)
    with pytest.raises(JepError, match="fewer keys"):
        shop.recorder.trace("billing", requires_approval=3)
    with pytest.raises(ValueError, match="number of people"):
        shop.recorder.trace("billing", requires_approval="yes")
    with pytest.raises(JepError, match="cannot read"):
        Recorder(tmp_path / "new.db", approvers=tmp_path / "missing.json")
    assert not (tmp_path / "new.db").exists()


def test_every_kind_of_callable_is_gated(shop):
    ran, gate = [], lambda **more: shop.recorder.trace("billing", requires_approval=True, **more)

    @gate()
    async def coroutine(x):
        ran.append(x)

    @gate(side_effect="read_only")
    def generator(x):
        yield ran.append(x)

    @gate()
    async def stream(x):
        yield ran.append(x)

    def block(x):
        with gate(input=x):
            ran.append(x)

    async def drain(x):
        return [item async for item in stream(x)]

    calls = [lambda x: asyncio.run(coroutine(x)), lambda x: list(generator(x)), block]
    for call in [*calls, lambda x: asyncio.run(drain(x))]:
        ran.clear()
        with shop.recorder.batch(), shop.recorder.approval(answer(asked(call, 1))):
            with pytest.raises(ApprovalRefused):
                call(2)
            call(1)
        assert ran == [1]
    assert assert_valid(shop.location) == 4


@pytest.mark.parametrize("capture", ["full", "digest"])
def test_a_key_makes_one_request_and_one_effect_across_restarts(tmp_path, capture):
    def restarted():
        return Shop(tmp_path / "audit.db", capture=capture)

    request = restarted().ask("A-17", 1.0, key="step-4")
    assert restarted().ask("A-17", 1.0, key="step-4") == request
    other = restarted().ask("B-18", key="step-4")
    assert restarted().ask("A-17", 1.0, key="step-5") != request
    token = answer(request)
    assert other != request
    assert restarted().refused(token, "A-17", 1.0, key="step-5").code == "ERR_APPROVAL_MISMATCH"
    restarted().spend(token, "A-17", 1.0)
    shop = restarted()
    for tokens, order in [([], "A-17"), (token, "A-17"), (answer(other), "B-18")]:
        with pytest.raises(AlreadyRun) as earlier:
            shop.spend(tokens, order, key="step-4")
    end = of_type(shop.location, "call")[-1]
    assert (earlier.value.position, earlier.value.status) == (end.position, "success")
    assert shop.refused(answer(other), "B-18").code == "ERR_APPROVAL_USED"
    assert len(of_type(shop.location, "approval-request")) == 3


def test_a_rejection_stands_under_its_key(shop):
    request = shop.ask("A-17", key="k")
    shop.refused(answer(request, reject=True), "A-17", key="k")
    again = shop.refused([], "A-17", key="k")
    assert (again.code, again.request) == ("ERR_APPROVAL_REJECTED", request)


def test_nothing_private_stands_in_the_ledger(shop):
    request = shop.ask("order-4711", api_key="hunter2-secret", key="thread-4711")
    token = answer(request, edits={"cents": "edit-4711"}, reason="reason-4711")
    shop.refused(token, "wrong-4711", api_key="hunter2-secret")
    shop.spend(token, "order-4711", "edit-4711", "hunter2-secret")
    second = shop.ask("order-4711", api_key="hunter2-secret")
    with read(shop.location) as view:
        entries = b"".join(data for _, data, _ in view.entries()).decode()
    view = Request.read(request).view
    for private in ("-4711", "hunter2", view["salt"], *view["bindings"].values()):
        assert private not in entries.replace("-4711-", "")
    assert "hunter2" not in request + repr([event.evidence for event in written(shop.location)])
    first, second = (Request.read(each).event.fields["what"] for each in (request, second))
    assert first["arguments"] != second["arguments"]


def race(location, tokens, barrier, results):
    shop = Shop(location)

    def attempt(token):
        try:
            return shop.spend(token, "A-17")
        except ApprovalRefused as refusal:
            return pickle.loads(pickle.dumps(refusal)).code if refusal.request else "no request"

    barrier.wait()
    with ThreadPoolExecutor() as pool:
        results.put(list(pool.map(attempt, tokens)))


def test_racing_processes_and_threads_run_it_once(location):
    shop = Shop(location)
    request = shop.ask("A-17")
    shop.recorder.close()
    tokens = [answer(request), answer(request, BOB)]
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(4), context.Queue()
    racers = [
        context.Process(target=race, args=(location, tokens, barrier, results)) for _ in "1234"
    ]
    for racer in racers:
        racer.start()
    outcomes = [outcome for _ in racers for outcome in results.get(timeout=60)]
    for racer in racers:
        racer.join()
    assert sorted(outcomes) == ["ERR_APPROVAL_USED"] * 7 + ["done"]
    assert len(refusals(shop)) == 7
    assert assert_valid(location) == 1


def test_a_call_overtaken_between_its_two_looks_is_refused(shop):
    request, rival = shop.ask("A-17"), Shop(shop.location)
    token = answer(request)

    def overtake(span):
        begin = span.begin
        span.begin = lambda: (rival.spend(token, "A-17"), begin())

    refusal = Shop(shop.location, before=[overtake]).refused(token, "A-17")
    assert (refusal.code, refusal.request) == ("ERR_APPROVAL_USED", request)
    assert refusals(shop) == ["ERR_APPROVAL_USED"]


def test_spending_syncs_even_without_sync(shop, monkeypatch):
    token, store = answer(shop.ask("A-17")), shop.recorder.ledger._store
    begin, seen = store.begin, []
    monkeypatch.setattr(
        store, "begin", lambda sync: (seen.append((sync, len(shop.paid))), begin(sync))
    )
    shop.spend(token, "A-17")
    assert [sync for sync, paid in seen if not paid][-1] is True
    assert seen[-1] == (False, 1)


def test_a_run_inside_a_batch_and_an_unopened_call_still_uses_up_its_request(shop):
    request = shop.ask("A-17")
    with shop.recorder.batch(), shop.recorder.trace("planner", side_effect="read_only"):
        shop.spend(answer(request), "A-17")
    assert shop.refused(answer(request, BOB), "A-17").code == "ERR_APPROVAL_USED"
