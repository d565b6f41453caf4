import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rdflib import PROV, RDF, RDFS, Graph, Literal

from jep.errors import Fault
from jepkit import Recorder, review
from jepkit.review.prov import write_prov
from tests.support.controls import refund
from tests.support.stores import sql


def graph_of(path, evidence=None):
    with review.open(path) as source:
        write_prov(source, file := io.StringIO(), evidence)
    return Graph().parse(data=file.getvalue(), format="turtle")


def test_it_keeps_to_prov_s_terms_domains_and_ranges(path):
    refund(path)
    graph = graph_of(path, "restricted")
    terms = {term for triple in graph for term in triple if str(term).startswith(str(PROV))}
    assert len(terms) > 10 and all(term in PROV for term in terms)
    for property, domain, range in (
        (PROV.used, PROV.Activity, PROV.Entity),
        (PROV.wasGeneratedBy, PROV.Entity, PROV.Activity),
        (PROV.wasInformedBy, PROV.Activity, PROV.Activity),
        (PROV.wasAssociatedWith, PROV.Activity, PROV.Agent),
    ):
        pairs = list(graph.subject_objects(property))
        assert pairs
        assert all(
            (a, RDF.type, domain) in graph and (b, RDF.type, range) in graph for a, b in pairs
        )
    assert not set(graph.subjects(RDF.type, PROV.Entity)) & set(
        graph.subjects(RDF.type, PROV.Activity)
    )


def test_content_leaves_only_on_request(path):
    refund(path)
    assert not list(graph_of(path).objects(None, PROV.value))
    assert Literal("order A-17") in graph_of(path, "confidential").objects(None, PROV.value)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('"\\<> .#\n\r\t\x00\x7f\u2028é😀u0', min_size=1))
def test_any_name_stays_a_literal(tmp_path_factory, name):
    with Recorder(path := tmp_path_factory.mktemp("prov") / "a.db", sync=False) as recorder:
        recorder.record(name, {"action": name})
    assert list(graph_of(path).objects(None, RDFS.label)) == [Literal(name)] * 2


def test_an_edited_ledger_is_refused(path):
    refund(path)
    sql(path, "UPDATE entries SET event = CAST(replace(event, 'DAMAGED', 'FLOODED') AS BLOB)")
    with pytest.raises(Fault, match="does not verify"):
        graph_of(path)
