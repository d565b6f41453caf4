"""An editor passes a text whose claim rests on a rumour. A stricter policy would have caught it.

cd examples
python false_claim.py audit.db
jepkit explain audit.db CLAIM --with-evidence
jepkit trace audit.db CLAIM
jepkit config audit.db CLAIM --with-evidence
jepkit replay audit.db --rule false_claim:edit_again --config latest --with-evidence
"""

import sys
from collections.abc import Callable

from jepkit import Policy, Recorder

PAGES = {
    "https://city.example/minutes": "The bridge reopens in May.",
    "https://forum.example/thread/77": "The repair cost 90 million.",  # it cost 9
}
CLAIMS = list(PAGES.values())
TEXT = " ".join([*CLAIMS, "Drivers are relieved."])

LENIENT = Policy("sourcing", "1", "standards-desk", "2026-01-01", {"accept": ["official", "forum"]})
STRICT = Policy("sourcing", "2", "standards-desk", "2026-06-01", {"accept": ["official"]})


def edit(claims: list[str], pages: list[str], policy: dict, kind_of: Callable[[str], str]) -> dict:
    """The editor's rule: a claim must stand on a page of a kind that the policy accepts."""
    accepted = [page for page in pages if kind_of(page) in policy["accept"]]
    held = [claim for claim in claims if not any(claim in page for page in accepted)]
    return {"publish": not held, "held": held}


def edit_again(case) -> dict:
    """For `jepkit replay`: the same rule, on recorded evidence and the tool's recorded results."""
    pages = [document.text for document in case.documents]
    return edit(
        case.input, pages, case.policy("sourcing"), lambda page: case.call("rate", page=page)
    )


def main(ledger: str = "audit.db") -> None:
    recorder = Recorder(ledger)

    @recorder.trace("editor", kind="tool", side_effect="external_call")
    def rate(page: str) -> str:
        """Ask the newsroom's register what kind of site a page is from."""
        return "forum" if page == PAGES["https://forum.example/thread/77"] else "official"

    recorder.configure("editor", rule="edit/1", tools=[rate], policies=[LENIENT])
    with recorder.decision("editor", "edit", risk="informational", input=CLAIMS) as editing:
        reads = {page: editing.read(page, source=url) for url, page in PAGES.items()}
        editing.did(verdict := edit(CLAIMS, list(reads), LENIENT.content, rate))
        if verdict["publish"]:
            article = editing.publish(TEXT, {claim: reads[claim] for claim in CLAIMS})
            print(f"Published. Uncited: {article.uncited}")
            print(f"A reader disputes the claim {article.claims[1].event.hash}")

    recorder.configure("editor", rule="edit/1", tools=[rate], policies=[STRICT])


if __name__ == "__main__":
    main(*sys.argv[1:])
