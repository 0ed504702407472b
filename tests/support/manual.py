"""Reads the pages of the manual."""

import re


def links(page):
    """Each relative link's file and anchor."""
    prose = re.sub(r"^ {4}.*|`[^`\n]*`", "", page.read_text(), flags=re.M)
    for target in re.findall(r"\]\(([^)\s]+)\)", prose):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor
