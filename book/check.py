"""Checks a built book: each link, anchor and picture leads somewhere, and each table was read as one."""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """What the check needs of one HTML file."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []
        self.unread_tables: list[str] = []
        self.opens_a_paragraph = False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.opens_a_paragraph = tag == "p"
        for name, value in attrs:
            if name == "id" and value:
                self.ids.add(value)
            elif name in ("href", "src") and value:
                self.links.append(value)

    def handle_data(self, data: str) -> None:
        if self.opens_a_paragraph and data.startswith("|"):
            self.unread_tables.append(data.splitlines()[0])
        self.opens_a_paragraph = False


def faults_of(path: Path, pages: dict[Path, Page], book: Path) -> list[str]:
    faults = [f"this table is shown as text: {start}" for start in pages[path].unread_tables]
    for link in pages[path].links:
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
        if not (target.is_file() and target.is_relative_to(book)):
            faults.append(f"{link} is not in the book")
        elif parts.fragment and target in pages and unquote(parts.fragment) not in pages[target].ids:
            faults.append(f"{link} names no heading")
    return faults


def main() -> None:
    book = Path(sys.argv[1]).resolve()
    # The page for a wrong address links from the site's root, which only a web server knows.
    pages = {path: Page(path) for path in book.rglob("*.html") if path.name != "404.html"}
    faults = [f"{path.relative_to(book)}: {fault}" for path in pages for fault in faults_of(path, pages, book)]
    if not any(book.glob("searchindex*.js")):
        faults.append("the book has no search index")
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(pages)} pages, with {sum(len(page.links) for page in pages.values())} links: {book / 'index.html'}")


if __name__ == "__main__":
    main()
