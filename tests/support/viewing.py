"""The viewer as a user starts it, and what its pages say."""

import html
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.support.stores import sql


@contextmanager
def viewing(*arguments):
    """A client at the printed address. The viewer must print nothing else."""
    command = [sys.executable, "-m", "jepkit", "view", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as viewer:
        try:
            address = viewer.stdout.readline().strip()
            assert address, viewer.stderr.read()
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client
        finally:
            viewer.terminate()
        assert viewer.communicate() == ("", "")


def words(page):
    body = getattr(page, "text", page).partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def verdict(page):
    return re.search(r"<strong>(.*?)</strong>", page.text)[1]


def listed(page):
    table = page.text.partition('id="events"')[2]
    return [int(each) for each in re.findall(r'<td class="n"><a [^>]*>(\d+)', table)]


def links(page):
    return [html.unescape(each) for each in re.findall(r'<a [^>]*href="([^"]*)"', page)]


def crawl(client):
    """Every page that links lead to, by its address."""
    pending, pages = [client.base_url], {}
    for url in pending:
        if url not in pages:
            pages[url] = page = client.get(url).raise_for_status()
            pending += (url.join(link.partition("#")[0]) for link in links(page.text))
    return pages


def edit(location, position, old, new):
    [(entry,)] = sql(location, "SELECT event FROM entries WHERE position = ?", [position])
    assert old in entry
    changed = entry.replace(old, new)
    sql(location, "UPDATE entries SET event = ? WHERE position = ?", [changed, position])
