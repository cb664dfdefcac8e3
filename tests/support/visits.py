"""What a browser would fetch, without a browser."""

import re

import httpx


def visitor():
    return httpx.Client(follow_redirects=True, trust_env=False, timeout=60)


def printed_link(installation):
    return re.search(r"works once: (\S+)", installation.output)[1]


def load_page(client, url):
    """Fetches a page with its scripts and styles, and returns the paths of those."""
    page = client.get(url)
    assert page.status_code == 200, page.text
    paths = re.findall(r'<(?:script|link)\b[^>]*\b(?:src|href)="([^"]+)"', page.text)
    assert paths, page.text
    for path in paths:
        assert client.get(page.url.join(path), follow_redirects=False).status_code == 200, path
    return paths
