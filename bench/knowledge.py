"""How well help articles are found, and how the time of a search grows with their number.

usage: knowledge.py FOLDER [keywords] [meaning] [scale]

FOLDER holds files named xquad.LANGUAGE.json, from XQuAD (Artetxe, Ruder and Yogatama, 2020; CC BY-SA 4.0;
https://github.com/google-deepmind/xquad). Each has 240 passages of 48 Wikipedia articles, and 1,190 questions.
Without a part named, all three run. The search's constants were chosen on the even-numbered articles, so each
figure is also given for the odd ones, as `held_out`.
"""

import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "target"
REACH = Path(os.environ.get("REACH", TARGET / "release/reach")).resolve()
LOCAL = '[embeddings]\nprovider = "local"\n'
# Each fold is a run without the articles whose number leaves that remainder.
FOLDS = 4
SIZES = [10_000, 100_000]
PASSAGES_PER_FILE = 100


@dataclass
class Passage:
    text: str
    article: int


@dataclass
class Question:
    text: str
    passage: int
    article: int


@dataclass
class Corpus:
    passages: list[Passage]
    questions: list[Question]

    @staticmethod
    def read(folder: Path, language: str) -> "Corpus":
        corpus = Corpus([], [])
        for number, article in enumerate(json.loads((folder / f"xquad.{language}.json").read_bytes())["data"]):
            for paragraph in article["paragraphs"]:
                for asked in paragraph["qas"]:
                    corpus.questions.append(Question(" ".join(asked["question"].split()), len(corpus.passages), number))
                corpus.passages.append(Passage(paragraph["context"], number))
        return corpus


def report(**figures: object) -> None:
    print(json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in figures.items()}), flush=True)


class Shop:
    """A folder with a topology and its articles."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "help").mkdir()

    def configure(self, embeddings: str, keys: str = "") -> None:
        (self.folder / "agents.toml").write_text(
            '[models.default]\nprovider = "custom"\n[workers.desk]\ntools = ["help"]\n'
            f'[tools.help]\npermission = "read"\nknowledge = {{ paths = ["help"]{keys} }}\n{embeddings}'
        )

    def stock(self, passages: list[Passage], without_fold: int | None = None) -> None:
        """Writes one file a passage. Its name and its text say nothing of its article."""
        for number, passage in enumerate(passages):
            path = self.folder / f"help/p{number}.txt"
            if passage.article // 2 % FOLDS == without_fold:
                path.unlink(missing_ok=True)
            elif not path.exists():
                path.write_text(passage.text, encoding="utf-8")

    def replies(self, queries: Iterable[str]) -> Iterator[str]:
        """The line that `reach search` prints for each query, as it comes."""
        (self.folder / "queries").write_text("".join(query + "\n" for query in queries), encoding="utf-8")
        words = [str(REACH), "search", "help", "--batch", "queries"]
        with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.PIPE, encoding="utf-8") as search:
            assert search.stdout
            yield from search.stdout
        if search.returncode:
            sys.exit("the search failed")

    def search(self, questions: list[Question]) -> list[list[str]]:
        lines = self.replies(question.text for question in questions)
        return [[found["source"] for found in json.loads(line)] for line in lines]


@contextmanager
def new_shop() -> Iterator[Shop]:
    with tempfile.TemporaryDirectory(dir=TARGET) as folder:
        yield Shop(Path(folder))


def shares(name: str, results: list[tuple[Question, bool]]) -> dict[str, float]:
    held_out = [holds for question, holds in results if question.article % 2]
    return {name: statistics.mean(holds for _, holds in results), f"{name}_held_out": statistics.mean(held_out)}


def quality(folder: Path, language: str, asked_in: list[str], embeddings: str, key: str, values: list[float]) -> None:
    """For the default threshold and some others: how often the right passage is among the first 4, and how often
    nothing is found for a question whose article has been removed."""
    passages = Corpus.read(folder, language).passages
    with new_shop() as shop:
        for asked, value in itertools.product(asked_in, [None, *values]):
            questions = Corpus.read(folder, asked).questions
            shop.configure(embeddings, "" if value is None else f", {key} = {value}")
            shop.stock(passages)
            answered = zip(questions, shop.search(questions), strict=True)
            right = [(question, f"help/p{question.passage}.txt" in found) for question, found in answered]
            nothing: list[tuple[Question, bool]] = []
            for fold in range(FOLDS):
                shop.stock(passages, without_fold=fold)
                unanswerable = [question for question in questions if question.article // 2 % FOLDS == fold]
                nothing += zip(unanswerable, (not found for found in shop.search(unanswerable)), strict=True)
            figures = shares("right", right) | shares("nothing", nothing)
            report(passages=language, questions=asked, **{key: "default" if value is None else value}, **figures)


class Embedder(BaseHTTPRequestHandler):
    """Stands in for a model that answers at once, so that only the search is timed. Its vectors are random."""

    VECTORS = tuple(json.dumps(random.Random(seed).choices(range(-99, 100), k=384)) for seed in range(4096))
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    texts = 0

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        Embedder.texts += len(texts)
        vectors = (self.VECTORS[zlib.crc32(text.encode()) % len(self.VECTORS)] for text in texts)
        body = ('{"data": [' + ",".join(f'{{"embedding": {vector}}}' for vector in vectors) + "]}").encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def invent(corpus: Corpus, size: int, folder: Path) -> None:
    """Writes passages of three sentences, whose words are drawn from the corpus as often as they occur in it. So
    each word of a question is in ten times as many passages when there are ten times as many."""
    words = re.findall(r"\w+", " ".join(passage.text for passage in corpus.passages))
    draw = random.Random(0)
    for file in range(size // PASSAGES_PER_FILE):
        rows = []
        for _ in range(PASSAGES_PER_FILE):
            rows.append(" ".join(" ".join(draw.choices(words, k=15)).capitalize() + "." for _ in range(3)))
        (folder / f"{file}.csv").write_text("\n".join(rows), encoding="utf-8")


def cpu_seconds(shop: Shop, queries: list[str]) -> float:
    """The CPU time of one process that starts and searches, which other work on the machine hardly changes."""
    before = os.times()
    list(shop.replies(queries))
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def scale(folder: Path) -> None:
    corpus = Corpus.read(folder, "en")
    queries = [question.text for question in corpus.questions[::3]]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Embedder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hosted = (
        f'[embeddings]\nprovider = "openai"\nmodel = "random"\nbase_url = "http://127.0.0.1:{server.server_port}"\n'
    )
    for size in SIZES:
        with new_shop() as shop:
            invent(corpus, size, shop.folder / "help")
            for by, embeddings in {"keywords": "", "meaning": hosted}.items():
                shop.configure(embeddings)
                first_start = cpu_seconds(shop, [])
                Embedder.texts = 0
                next_start = cpu_seconds(shop, [])
                embedded_again = Embedder.texts
                searching = cpu_seconds(shop, queries) - next_start
                report(
                    passages=size,
                    by=by,
                    query_ms=1000 * searching / len(queries),
                    first_start_s=first_start,
                    next_start_s=next_start,
                    embedded_again=embedded_again,
                )


def main(path: str, *parts: str) -> None:
    folder = Path(path)
    languages = sorted(file.name.split(".")[1] for file in folder.glob("xquad.*.json"))
    parts = parts or ("keywords", "meaning", "scale")
    for language in languages:
        if "keywords" in parts:
            quality(folder, language, [language], "", "min_match", [0, 0.6])
        if "meaning" in parts:
            asked_in = languages if language == "en" else [language]
            quality(folder, language, asked_in, LOCAL, "min_similarity", [0, 0.42])
    if "scale" in parts:
        scale(folder)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
