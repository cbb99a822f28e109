"""Checks the manual: its links, that its programs are run, and the tutorial against its example.

The argument is a file with the output of that example.
"""

import pathlib
import re
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
CRATE_PAGE = ROOT / "crates/dualtape/README.md"
BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.M | re.S)


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(output):
    pages = sorted((ROOT / "docs").rglob("*.md"))
    doctests, linked = (ROOT / "tests/support/pages.rs").read_text(), set()
    for page in [ROOT / "README.md", *pages]:
        name = page.relative_to(ROOT)
        for target in links(page):
            path, _, anchor = target.partition("#")
            file = (page.parent / path).resolve() if path else page
            if page.name == "README.md":
                linked.add(file)
            if not file.exists() or anchor and anchor not in anchors(file):
                yield f"{name}: the link to {target} is broken"
        has_programs = any(kind.startswith("rust") for kind, _ in BLOCK.findall(page.read_text()))
        if has_programs and page != TUTORIAL and f'"{name}"' not in doctests:
            yield f"{name}: its programs are not among the doctests"
    yield from (f"{page.relative_to(ROOT)}: no index lists it" for page in pages if page not in linked)
    # A registry shows this page without the repository around it.
    yield from (f"the crate's page has a relative link to {target}" for target in links(CRATE_PAGE))
    sources = {"rust": (ROOT / "crates/dualtape/examples/tutorial.rs").read_text(), "text": output}
    for kind, block in BLOCK.findall(TUTORIAL.read_text()):
        if kind in sources and block not in sources[kind]:
            yield f"the tutorial differs from its example in:\n{block}"


sys.exit("\n".join(faults(pathlib.Path(sys.argv[1]).read_text())) or None)
