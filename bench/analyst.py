"""Asks why new users fell, of seeded warehouses, at the depths `react` and `ralph`, with and without cards.

By default a scripted model answers, which shows what the loop itself costs and keeps. With --real the default local
model does, or the one that REACH_PROVIDER, REACH_MODEL, REACH_API_KEY and REACH_BASE_URL name. Each run is printed as
it ends, and a table follows. The variable REACH names the binary. Only Python's standard library is needed.
"""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import analyst_script
from analyst_script import TOOL, Json
from warehouse import Warehouse, build

ROOT = Path(__file__).resolve().parent.parent
REACH = Path(os.environ.get("REACH", ROOT / "target/release/reach")).resolve()
ARMS = ["ralph+cards", "react+cards", "ralph", "react"]
# Roughly how the usual tokenizers split: a word, up to three digits, a little punctuation, or a line's end.
TOKEN = re.compile(r"[^\w\n]?[A-Za-z]+|_[A-Za-z]+|\d{1,3}| ?[^\w\s]{1,3}\n*|\s+|\w")
TOKENS_OF_A_MESSAGE = 4

TOPOLOGY = f"""
[models.default]
provider = "${{REACH_PROVIDER:-local}}"
model = "${{REACH_MODEL:-}}"
base_url = "${{REACH_BASE_URL:-}}"
api_key = "${{REACH_API_KEY:-}}"

[limits]
max_steps = 6
max_iterations = 6
deadline = "${{BENCH_DEADLINE}}"

[workers.analyst]
instructions = "You explain a product's figures. Look them up, find the cause, and answer briefly with the numbers."
tools = ["{TOOL}"]
scenes = ["new users"]

[tools.{TOOL}]
permission = "read"
sql = {{ url = "sqlite://warehouse.db", tables = ["metrics", "glossary", "notes"] }}
"""


@dataclass
class Run:
    seed: int
    arm: str
    status: str
    # The answer names the channel that fell, and also the cause.
    channel: bool
    cause: bool
    # It has that channel's new users in both weeks.
    figures: bool
    model_calls: int
    rounds: int
    queries: list[str]
    tokens: int
    seconds: float
    answer: str

    @property
    def repeats(self) -> int:
        return len(self.queries) - len(set(self.queries))


def count_tokens(messages: list[Json], tools: list[Json], count: Callable[[str], int]) -> int:
    """The text of the messages, their calls and the tools on offer. The ids of calls are not counted."""
    texts = [analyst_script.compact(tool["function"]) for tool in tools]
    for message in messages:
        texts.append(message.get("content") or "")
        for call in message.get("tool_calls") or []:
            texts += [call["function"]["name"], call["function"]["arguments"]]
    return TOKENS_OF_A_MESSAGE * len(messages) + sum(map(count, texts))


@contextlib.contextmanager
def scripted_model(count: Callable[[str], int]) -> Iterator[dict[str, str]]:
    """Serves the scripted model on loopback, and gives the variables that name it."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            message = {"role": "assistant", **analyst_script.reply(request)}
            usage = {
                "prompt_tokens": count_tokens(request["messages"], request.get("tools") or [], count),
                "completion_tokens": count_tokens([message], [], count),
            }
            body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield {"REACH_PROVIDER": "openai", "REACH_MODEL": "script", "REACH_BASE_URL": url, "REACH_API_KEY": ""}
        server.shutdown()


def write_topology(folder: Path, warehouse: Warehouse, with_cards: bool) -> None:
    text = TOPOLOGY
    for rule in warehouse.cards if with_cards else []:
        text += f'\n[[cards]]\nscene = "new users"\nrule = {json.dumps(rule)}\n'
        text += 'counterexample = "Another warehouse."\nverified = true\n'
    (folder / "agents.toml").write_text(text)


def play(seed: int, arm: str, env: dict[str, str]) -> Run:
    """Asks one warehouse's question, with a store of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        warehouse = build(seed, folder / "warehouse.db")
        depth, _, cards = arm.partition("+")
        write_topology(folder, warehouse, bool(cards))

        def reach(*words: str) -> list[Json]:
            command = [str(REACH), *words, "--json"]
            done = subprocess.run(command, check=False, cwd=folder, env=env, capture_output=True, text=True)
            if not done.stdout:
                sys.exit(f"reach {words[0]} printed nothing: {done.stderr}")
            return [json.loads(line) for line in done.stdout.splitlines()]

        began = time.monotonic()
        [outcome] = reach("run", warehouse.question, "--depth", depth)
        seconds = time.monotonic() - began
        frames = reach("replay", outcome["run"]) if outcome["status"] != "failed" else []

    answer = outcome["answer"] or ""
    words = set(re.findall(r"\w+", answer.lower().replace(",", ""))) if outcome["status"] == "done" else set()
    names_channel = warehouse.channel in words
    return Run(
        seed=seed,
        arm=arm,
        status=" ".join(filter(None, [outcome["status"], outcome["reason"]])),
        channel=names_channel,
        cause=names_channel and any(word.startswith(warehouse.cause[:6]) for word in words),
        figures={str(warehouse.before), str(warehouse.after)} <= words,
        model_calls=sum(bool(frame["prompt"]) for frame in frames),
        rounds=sum(frame["task"] == 1 for frame in frames),
        queries=[str(call["args"].get("query")) for frame in frames for call in frame["calls"] if call["tool"] == TOOL],
        tokens=outcome["usage"]["input_tokens"] + outcome["usage"]["output_tokens"],
        seconds=round(seconds, 1),
        answer=answer,
    )


def print_table(runs: list[Run]) -> None:
    print("\n| | Runs | Channel | Cause | Figures | Model calls | Rounds | Queries | Repeats | Tokens | Seconds |")
    print("|---" * 11 + "|")
    for arm in ARMS:
        own = [run for run in runs if run.arm == arm]
        if own:
            counts = [len(own), *(sum(getattr(run, name) for run in own) for name in ("channel", "cause", "figures"))]
            means = zip(*((run.model_calls, run.rounds, len(run.queries), run.repeats) for run in own), strict=True)
            cells = [arm, *map(str, counts), *(f"{statistics.mean(values):.1f}" for values in means)]
            cells.append(f"{statistics.mean(run.tokens for run in own):.0f}")
            cells.append(f"{statistics.mean(run.seconds for run in own):.1f}")
            print(f"| {' | '.join(cells)} |")


def missed_targets(runs: list[Run]) -> Iterator[str]:
    """Where the Ralph loop falls short with the scripted model."""
    plain = {(run.seed, run.arm.replace("react", "ralph")): run for run in runs if run.arm.startswith("react")}
    for run in runs:
        name = f"warehouse {run.seed}, {run.arm}"
        if not (run.cause and run.figures):
            yield f"{name}: the answer lacks the cause or a figure"
        if run.model_calls > run.rounds or run.repeats:
            yield f"{name}: a round took several model calls, or a query was repeated"
        if (other := plain.get((run.seed, run.arm))) and (run.tokens > other.tokens or run.queries != other.queries):
            yield f"{name}: {run.tokens} tokens where react took {other.tokens}, or other queries"


def token_counter(path: Path | None) -> Callable[[str], int]:
    if path is None:
        return lambda text: len(TOKEN.findall(text))
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path)).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true", help="ask a real model in place of the scripted one")
    parser.add_argument("--warehouses", type=int, default=30, metavar="N", help="how many, from the first seed on")
    parser.add_argument("--first", type=int, default=1, metavar="SEED", help="the first seed")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS, help="the depths, with or without cards")
    parser.add_argument("--deadline", default="30m", help="the time that one run may take")
    parser.add_argument("--tokenizer", type=Path, help="a tokenizer.json to count by; it needs tokenizers 1.x")
    options = parser.parse_args()

    runs: list[Run] = []
    with contextlib.ExitStack() as stack:
        env = {**os.environ, "BENCH_DEADLINE": options.deadline}
        if not options.real:
            env |= stack.enter_context(scripted_model(token_counter(options.tokenizer)))
        # Ctrl-C still gives a table. It leaves an unfinished warehouse out, so that all rows are of the same ones.
        with contextlib.suppress(KeyboardInterrupt):
            for seed in range(options.first, options.first + options.warehouses):
                own = []
                for arm in options.arms:
                    own.append(play(seed, arm, env))
                    print(json.dumps(asdict(own[-1]), ensure_ascii=False), flush=True)
                runs += own
    print_table(runs)
    missed = [] if options.real else list(missed_targets(runs))
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
