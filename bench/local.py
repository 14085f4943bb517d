"""The local model's speed: beside llama.cpp on the same GGUF file, and with eight requests at once."""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import KEYS, REACH, fetch, report, scratch, started

# The instructions and a long message each have about this many tokens.
TOKENS = 256
WRITTEN = 32
AT_ONCE = 8
# Each of these is one token.
WORDS = [
    "river",
    "stone",
    "window",
    "garden",
    "market",
    "winter",
    "letter",
    "bridge",
    "kitchen",
    "island",
    "doctor",
    "engine",
    "forest",
    "paper",
]


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))


class Ours:
    """A server whose one worker writes a few sentences."""

    def __init__(self, url: str, log: Path) -> None:
        self.url = url
        self.log = log

    def ask(self, message: str) -> None:
        assert fetch(f"{self.url}/v1/runs", {"input": message, "wait": True})["status"] == "done"

    def replies(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.log.read_text().splitlines() if "the local model replied" in line]

    def speeds(self, rng: random.Random) -> tuple[float, float]:
        """Tokens read and written in a second. A pass counts as one token, even if a guess made it several."""
        self.ask(f"{words(rng, TOKENS - 30)}. Describe the sea in two sentences.")
        reply = self.replies()[-1]
        read = reply["prompt_tokens"] - reply["cached_tokens"]
        return 1000 * read / int(reply["prompt_ms"]), 1000 * (reply["passes"] - 1) / int(reply["generate_ms"])

    def tokens_per_s(self, rng: random.Random, at_once: int) -> float:
        """The tokens of eight replies over the time of their requests, reading included."""
        messages = [f"Describe a {words(rng, 2)} in two sentences." for _ in range(AT_ONCE)]
        began = time.perf_counter()
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(self.ask, messages))
        seconds = time.perf_counter() - began
        return float(sum(reply["generated_tokens"] for reply in self.replies()[-AT_ONCE:]) / seconds)


@contextlib.contextmanager
def ours(model: Path, rng: random.Random) -> Iterator[Ours]:
    instructions = f"Do as you are asked, in plain text. Ignore these words: {words(rng, TOKENS - 40)}."
    topology = f'[models.default]\nprovider = "local"\nmodel = "{model}"\ntemperature = 0.0\n'
    topology += f'[workers.writer]\nmay = []\ninstructions = "{instructions}"\n'
    with scratch() as folder, (folder / "log").open("w") as log:
        (folder / "agents.toml").write_text(topology + KEYS)
        serve = [REACH, "-c", folder / "agents.toml", "serve", "--listen", "127.0.0.1:0", "--json"]
        with started(serve, env={**os.environ, "REACH_LOG": "reach_local=debug"}, stderr=log) as (_, line):
            server = Ours(json.loads(line)["url"], folder / "log")
            server.ask("Say hello.")
            yield server


def llama_cpp(program: str, model: Path) -> tuple[float, float]:
    """The same two speeds, after as many tokens as our instructions have, and on as many threads."""
    threads = os.environ.get("CANDLE_NUM_THREADS", len(os.sched_getaffinity(0)))
    options = f"-p {TOKENS} -n {WRITTEN} -d {TOKENS} -t {threads} -r 1 --no-warmup -o json".split()
    reading, writing = json.loads(subprocess.check_output([program, "-m", model, *options], stderr=subprocess.DEVNULL))
    return reading["avg_ts"], writing["avg_ts"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda path: Path(path).resolve(), help="a GGUF file")
    parser.add_argument("--beside", metavar="LLAMA_BENCH", help="the llama-bench to compare with")
    parser.add_argument("--at-once", action="store_true", help="compare eight requests at once with one at a time")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rng = random.Random(1)
    with ours(options.model, rng) as server:
        own, peers = [], []
        # They take turns, since a shared machine's speed drifts from one minute to the next.
        for _ in range(options.rounds):
            own.append(server.speeds(rng))
            if options.beside:
                peers.append(llama_cpp(options.beside, options.model))
        for name, speeds in (("reach", own), ("llama.cpp", peers)):
            if speeds:
                read, written = (statistics.median(column) for column in zip(*speeds, strict=True))
                report(name=name, read_per_s=read, written_per_s=written)
        if options.at_once:
            alone, together = server.tokens_per_s(rng, 1), server.tokens_per_s(rng, AT_ONCE)
            report(one_at_a_time=alone, eight_at_once=together, ratio=together / alone)


if __name__ == "__main__":
    main()
