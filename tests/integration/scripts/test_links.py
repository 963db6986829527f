"""Every relative link in the manual leads to a file, and to a heading of it if it names one."""

import re
from urllib.parse import unquote, urlsplit

from shell import ROOT, write


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    found = []
    for heading in re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE):
        words = re.sub(r"\]\(.*?\)", "", heading)
        found.append(re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if n else name for name in found for n in range(found.count(name))}


def broken_links(page):
    broken = []
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for _, link in re.findall(r'(\]\(|(?:src|href)=")([^)"\s]+)', text):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        heading = unquote(address.fragment)
        if not target.exists() or (heading and heading not in anchors(target)):
            broken.append(link)
    return broken


def test_the_manual_has_no_broken_link():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("report/*.md")]
    found = {str(page.relative_to(ROOT)): broken_links(page) for page in pages}
    assert {page: links for page, links in found.items() if links} == {}


def test_a_broken_link_is_found(tmp_path):
    write(tmp_path / "b.md", "# The `--dry-run`, ε\n## Twice\n## Twice\n```\n# comment\n```\n")
    good = ["b.md", "b.md#the---dry-run-ε", "b.md#twice-1", "#top", "https://example.org/c.md"]
    bad = ["c.md", "b.md#top", "b.md#twice-2", "b.md#comment", "#twice"]
    write(tmp_path / "a.md", "# Top\n" + " ".join(f"[`x`]({link})" for link in good + bad))
    assert broken_links(tmp_path / "a.md") == bad
