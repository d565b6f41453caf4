"""One pass over a text for all the words that make a closer look worthwhile."""

from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation

Places = dict[str, list[int]]
"""Where each word that occurs begins, in order."""


class Hints:
    """Finds words in any case. Characters beyond ASCII all pass for each other."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = list(filter(None, words))
        patterns = map(_folded, self._words)
        self._automaton = BytesAhoCorasick(patterns, implementation=Implementation.DFA)

    def places(self, text: str) -> Places:
        found: Places = {}
        for word, start, _ in self._automaton.find_matches_as_indexes(_folded(text), True):
            found.setdefault(self._words[word], []).append(start)
        return found


def _folded(text: str) -> bytes:
    """One byte for each character, so that places carry over."""
    return text.encode("ascii", "replace").lower()
