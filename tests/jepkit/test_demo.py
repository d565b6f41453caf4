import re

from tests.support.cli import jepkit


def test_the_demo_tells_the_whole_story_and_leaves_files_to_check(tmp_path, home):
    out = jepkit("demo", tmp_path).out
    assert "proves nothing about time" in out and "demo-key" not in out
    assert not any(home.iterdir())
    trust = ["--keys", "keys.json", "--tsa-root", "tsa-root.pem", "--json"]
    assert jepkit("verify", "export", *trust, cwd=tmp_path).json["unanchored"] == 0
    edited = jepkit("verify", "edited.db", *trust, cwd=tmp_path, status=1).json
    assert re.search(rf"first bad at position {edited['first_bad']}\n", out)


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "audit.db").write_text("mine")
    jepkit("demo", tmp_path, status=2)
    assert (tmp_path / "audit.db").read_text() == "mine"
