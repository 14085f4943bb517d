"""An mdBook preprocessor that makes the manual's links work in the book as they do in the repository.

The pages link to files outside `docs/`, such as an example or the changelog. A book has only its own pages, so each
such file becomes a page under `repository/`, and the links are pointed there.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
LANGUAGES = {".rs": "rust,ignore", ".py": "python", ".toml": "toml", ".sql": "sql", ".json": "json", ".jsonl": "json"}
# Code is matched too, so that what looks like a link inside it is passed over.
CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`]*`|\]\((?P<file>[^)#:\s]+)(?P<anchor>#[^)\s]*)?\)", re.DOTALL | re.MULTILINE
)


def place_in_book(file: Path) -> Path:
    """The path that a file of the repository has among the book's sources."""
    if file == DOCS / "SUMMARY.md":
        return Path("contents.md")
    if file.is_relative_to(DOCS):
        place = file.relative_to(DOCS)
    else:
        place = "repository" / file.relative_to(ROOT)
        if file.suffix != ".md":
            place = place.with_name(place.name + ".md")
    return place.with_name("index.md") if place.name == "README.md" else place


def as_markdown(file: Path) -> str:
    """The page for a file that is no chapter. That of a folder lists what is in it."""
    title = f"# `{file.relative_to(ROOT)}`\n\n"
    if file.is_dir():
        names = sorted(entry.name for entry in file.iterdir() if not entry.name.startswith("."))
        return title + "".join(f"- [`{name}`]({file.name}/{name})\n" for name in names)
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".md":
        return text
    # A fence must be longer than any that the file has.
    return f"{title}`````{LANGUAGES.get(file.suffix, 'plaintext')}\n{text.rstrip()}\n`````\n"


def relink(page: Path, text: str, linked: set[Path]) -> str:
    """Points a page's links to their places in the book, and adds their files to `linked`."""

    def replace(match: re.Match[str]) -> str:
        if match["file"] is None:
            return match[0]
        target = (page.parent / match["file"]).resolve()
        if not target.exists():
            sys.exit(f"{page.relative_to(ROOT)} links to {match['file']}, which does not exist")
        linked.add(target)
        path = Path(os.path.relpath(place_in_book(target), place_in_book(page).parent))
        return f"]({path.as_posix()}{match['anchor'] or ''})"

    return CODE_OR_LINK.sub(replace, text)


def chapters_of(items: list[Any]) -> list[Json]:
    chapters = []
    for item in items:
        if isinstance(item, dict) and "Chapter" in item:
            chapters += [item["Chapter"], *chapters_of(item["Chapter"]["sub_items"])]
    return chapters


def new_chapter(name: str, place: Path, content: str) -> Json:
    fields = {"name": name, "content": content, "path": place.as_posix(), "sub_items": []}
    return {"Chapter": {**fields, "number": None, "source_path": None, "parent_names": []}}


def add_linked_files(items: list[Any]) -> None:
    linked: set[Path] = set()
    listed = set()
    for chapter in chapters_of(items):
        page = DOCS / chapter["source_path"]
        chapter["content"] = relink(page, chapter["content"], linked)
        listed.add(page)
    for page in set(DOCS.rglob("*.md")) - listed - {DOCS / "SUMMARY.md"}:
        sys.exit(f"{page.relative_to(ROOT)} needs a line in docs/SUMMARY.md")

    # A page that is added may link to further files.
    contents: dict[Path, str] = {}
    while missing := {file for file in linked if place_in_book(file).suffix == ".md"} - listed - contents.keys():
        for file in missing:
            contents[file] = relink(file, as_markdown(file), linked)
    items.append({"PartTitle": "Files of the repository"})
    for file, content in sorted(contents.items()):
        items.append(new_chapter(file.relative_to(ROOT).as_posix(), place_in_book(file), content))


def main() -> None:
    # mdBook first asks whether a renderer is supported, and an exit code of 0 says yes.
    if sys.argv[1:2] == ["supports"]:
        return
    _context, book = json.load(sys.stdin.buffer)
    add_linked_files(book["items"])
    json.dump(book, sys.stdout)


if __name__ == "__main__":
    main()
