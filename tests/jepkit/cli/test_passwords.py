"""A password in a database's address reaches no output, however the address is spelled."""

import os
import traceback
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jep.database import StoreError
from jep.ledger import Ledger
from jep.ledger.postgres_url import parse
from jepkit.audit import verify
from tests.support.cli import jepkit
from tests.support.stores import free_port, with_parameters

SECRET = "hunter" + "2x"
SPELLINGS = [
    "postgresql://bob:{secret}@{place}/db",
    "postgres://bob:{secret}@{place}/db?sslmode=nonsense",
    "postgresql://{place}/db?password={secret}",
    "postgresql://{place}/db?pass%77ord={secret}&sslpassword={secret}",
    "postgresql://{place}?password=a@{secret}",
    "postgresql://{place}/db?password=a&{secret}",
    "postgresql://{place}/db?password=a&{secret}=b",
    "postgresql://{place}/db?password={secret}=",
    "postgresql://{place}/db&password={secret}",
    "postgresql://bob:a@{secret}@{place}/db",
    "postgresql://bob:1/{secret}@{place}/db",
    "postgresql://bob:a?{secret}@{place}/db",
    "postgresql://bob:a#{secret}@{place}/db",
    "postgresql://bob:a {secret}@{place}/db",
    "postgresql://bob:%zz{secret}@{place}/db",
    "postgresql://bob:%ff{secret}@{place}/db",
    "postgresql://bob:\udcff{secret}@{place}/db",
    "postgresql://bob%3A{secret}@{place}/db",
    "postgresql://bob:{secret}@[::1/db",
    "postgresql://127.0.0.1:{secret}/db",
    "postgresql+psycopg://bob:{secret}@{place}/db",
    "POSTGRESQL://bob:{secret}@{place}/db",
    " postgresql://bob:{secret}@{place}/db",
    "postgresql:/bob:{secret}@{place}/db",
    "postgresql:bob:{secret}@{place}",
    "postgresql:\\\\bob:{secret}@{place}\\db",
    "postgresql//bob:{secret}@{place}/db",
    "//bob:{secret}@{place}/db",
    "bob:{secret}@{place}/db",
    "postgresql://{place}/db?sslmode=disable;password%3D{secret}",
    "postgresql://{place}/db?options=-cpassword%3D{secret}",
    "jdbc:postgresql://{place}/db?password={secret}",
    "mysql://bob:{secret}@{place}",
    "host=127.0.0.1 password={secret}",
]


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Where nothing listens. No spelling may leave a file behind."""
    monkeypatch.chdir(tmp_path)
    yield f"127.0.0.1:{free_port()}"
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_errors_and_their_causes_leave_the_password_out(spelling, place):
    location = spelling.format(secret=SECRET, place=place)
    for attempt in (Ledger, verify, lambda text: Ledger(Path(text))):
        with pytest.raises(StoreError) as caught:
            attempt(location)
        error = caught.value
        while error:
            assert SECRET not in "".join(traceback.format_exception(error)) + repr(error)
            error = error.__context__


@pytest.mark.skipif(os.name == "nt", reason="a file's name cannot hold a colon")
def test_a_path_that_resembles_a_login_is_still_a_file(tmp_path):
    (folder := tmp_path / "agent:a@host").mkdir()
    Ledger(folder / "agent:b@host.db").close()
    assert verify(folder / "agent:b@host.db")


@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1))
def test_any_encoded_password_arrives_and_is_not_in_the_name(password):
    encoded = quote(password, safe="")
    for url in (f"postgres://bob:{encoded}@db/x", f"postgres://bob@db/x?password={encoded}"):
        name, parameters = parse(url)
        assert (name, parameters["password"]) == ("postgres://bob@db/x", password)


@pytest.mark.parametrize(
    "arguments",
    [
        ["{}"],
        ["head", "a.db", "{}"],
        ["head", "--url={}"],
        ["verify", "a.db", "--jobs", "{}"],
        ["verify", "a.db", "--keys={}"],
        ["backup", "a.db", "{}"],
        ["demo", "{}"],
    ],
)
def test_a_url_in_the_wrong_place_is_not_echoed(arguments, place):
    url = f"postgresql://bob:it's\\{SECRET}@{place}/db"
    run = jepkit(*(each.format(url) for each in arguments), status=2)
    assert SECRET not in "".join(filter(str.isalnum, run.out + run.err))  # lines may be wrapped


def test_commands_that_succeed_leave_it_out_too(new_location, tmp_path):
    url = with_parameters(new_location("postgres"), sslpassword=SECRET)
    Ledger(tmp_path / "audit.db").close()
    for command in (["copy", tmp_path / "audit.db", url], ["verify", url, "--json"]):
        assert SECRET not in str(jepkit(*command))
