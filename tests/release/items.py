"""Lists a crate's public items, one a line and sorted, from rustdoc's pages: python3 items.py target/doc/dualtape

The pages, unlike rustdoc's JSON, hold what is re-exported from other crates, and leave out what is hidden.
A compatible change only adds lines.
"""

import html
import re
import sys
from pathlib import Path

HEADER = re.compile(r'<section id="([^"]*)"[^>]*>(?:(?!</?section).)*?<h([34]) class="code-header">(.*?)</h\2>', re.S)

# Hidden traits that show in signatures, and that users cannot name: how both lists write those that have changed.
HIDDEN = {"RightOperand<": "Operand<", " + Kernels": "", " + LeftOfTensor<F>": ""}


def plain(markup):
    """The code without its layout, the names of its parameters and the popups of notable traits."""
    text = html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).replace("ⓘ", "")
    text = re.sub(r"(?<![\w'])(mut )?[a-z_]\w*: ", "", re.sub(r"\s+", " ", text))
    for written, listed in HIDDEN.items():
        text = text.replace(written, listed)
    return re.sub(r"(?<=[(<]) |,? (?=[)>])|,\s*$", "", text).strip()


def items(page):
    # Blanket impls come from other crates' traits, and the methods behind `Deref` from other types.
    text = re.split(r'<h2 id="(?:blanket-implementations|deref-methods)', page.read_text())[0]
    if declaration := re.search(r'<pre class="rust item-decl">(.*?)</pre>', text, re.S):
        code = plain(declaration[1])
        head = code.split("{")[0].strip()
        if "pub struct" in head and ("private fields" in code or "non_exhaustive" in head):
            head = "opaque " + head[head.index("pub struct"):].split("(")[0]
        # An exhaustive enum cannot gain a variant.
        yield code if "pub enum" in head and "non_exhaustive" not in head else head
    yield from (plain(field) for field in re.findall(r'<span id="structfield\..*?<code>(.*?)</code>', text, re.S))

    owner, required = "", []
    for anchor, level, code in HEADER.findall(text):
        code = plain(code)
        if level == "3":
            owner = code
            yield code
        elif " for " not in owner.split(" where ")[0] or anchor.startswith("associatedtype"):
            yield f"{owner} :: {code}"
        if anchor.startswith("tymethod"):
            required.append(anchor.removeprefix("tymethod."))
    if page.name.startswith("trait.") and "Sealed" not in text:
        # A user's impl breaks if there is one more.
        yield f"requires {sorted(required)}"


def main():
    root, lines = Path(sys.argv[1]), set()
    for page in root.rglob("*.html"):
        text, module = page.read_text(), "::".join(page.parent.relative_to(root.parent).parts)
        if page.name == "index.html":
            lines.update(f"{module}::{name}" for name in re.findall(r'id="reexport\.(\w+)"', text))
        elif page.name.count(".") == 2 and 'http-equiv="refresh"' not in text:
            lines.add(f"{module}::{page.name.split('.')[1]}")
            lines.update(f"{page.stem}: {item}" for item in items(page))
    sys.stdout.buffer.writelines(sorted(line.encode() + b"\n" for line in lines))


main()
