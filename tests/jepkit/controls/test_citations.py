import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.recording import written


def test_a_claim_s_parents_are_its_own_sources(recorder, path):
    with recorder.decision("writer") as decision:
        first, second = decision.read("one"), decision.read("two")
        text = "Sales rose. Costs fell, and prices held.\nAll is well"
        article = decision.publish(text, {"Costs fell": [first, second], "Sales rose.": first})
    assert article.uncited == [", and prices held.", "All is well"]
    claims = [event for event in written(path) if event.what["type"] == "jepkit.claim"]
    assert [each.value("claim") for each in claims[:2]] == ["Sales rose.", "Costs fell"]
    sources = [each.parents.keys() - {decision.start.hash} for each in claims]
    assert sources == [{first.hash}, {first.hash, second.hash}, set(), set()]
    assert article.event.event.fields["what"]["uncited"] == 2


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([". ", "!\n", "。", "\r\n"])), max_size=8))
def test_every_sentence_is_cited_or_listed(recorder, plan):
    sentences = [f"Fact n{number}x{end}" for number, (_, end) in enumerate(plan)]
    cited = [sentence.strip() for sentence, (cite, _) in zip(sentences, plan, strict=True) if cite]
    with recorder.decision("writer") as decision:
        article = decision.publish("".join(sentences), dict.fromkeys(cited, decision.read("page")))
    assert [claim.text for claim in article.claims] == [each.strip() for each in sentences]
    assert article.uncited == [each.strip() for each in sentences if each.strip() not in cited]


def test_a_secret_that_spans_lines_is_in_no_claim(recorder, path):
    key = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIHhunter\n-----END PRIVATE KEY-----"
    with recorder.decision("writer") as decision:
        decision.publish(f"Here it is.\n{key}\nBye.", {})
    assert "hunter" not in json.dumps([[e.what, e.evidence] for e in written(path)])


def test_a_bad_citation_records_no_claim(recorder, path):
    with recorder.decision("writer") as decision:
        read, asked = decision.read("page"), decision.asked("model")
        with pytest.raises(ValueError, match="claim 2 is not a passage"):
            decision.publish("One. Two.", {"One.": read, "Three.": read})
        for source in asked, "https://example.org":
            with pytest.raises(TypeError, match="what `read` returned"):
                decision.publish("One.", {"One.": source})
    assert len(written(path)) == 4
