"""How cost grows with size.

usage: scale.py [in_flight|waiting|recall]...
"""

import json
import random
import sqlite3
import statistics
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from harness import HERE, KEYS, REACH, batch, environment, fetch, load, measure, report, scratch, serving, standin

PAGES = {"run_list": "runs", "inbox": "inbox", "dashboard": "stats"}
LEARNER = """
[store]
url = "${BENCH_STORE}"
[models.default]
provider = "openai"
base_url = "${BENCH_URL}/v1"
model = "standin"
[workers.desk]
instructions = "Answer."
"""
MEMORY = 'memory = { scope = "customer_id" }\n'
EMBEDDINGS = '[embeddings]\nprovider = "openai"\nbase_url = "${BENCH_URL}/v1"\nmodel = "standin"\n'


def in_flight() -> None:
    with standin(1) as url:
        for runs in (1000, 10_000):
            sample = measure("reach", "lookup", url, runs, runs)
            report(
                in_flight=runs, cpu_ms_per_run=1000 * sample.cpu / runs, peak_mib=sample.peak_kib // 1024, s=sample.wall
            )


def median_ms(url: str) -> float:
    def timed() -> float:
        began = time.perf_counter()
        fetch(url)
        return 1000 * (time.perf_counter() - began)

    return statistics.median(timed() for _ in range(31))


def waiting() -> None:
    """One server takes in runs that each wait for an approval, and serves the console's pages over them."""
    with standin() as url, scratch() as folder:
        (folder / "agents.toml").write_text((HERE / "refund.toml").read_text() + KEYS)
        with serving(folder / "agents.toml", environment(url, folder, BENCH_PERMISSION="approval")) as (
            process,
            server,
        ):
            for before, runs in ((0, 1000), (1000, 10_000), (10_000, 100_000)):
                assert load([server], runs - before, 50) == {"waiting"}
                assert fetch(f"{server}/v1/stats")["total"]["statuses"] == {"waiting": runs}
                resident = Path(f"/proc/{process.pid}/status").read_text().partition("VmRSS:")[2].split()[0]
                pages = {f"{page}_ms": median_ms(f"{server}/v1/{route}") for page, route in PAGES.items()}
                report(waiting=runs, resident_mib=int(resident) / 1024, **pages)


def sentence(rng: random.Random) -> str:
    """Twelve words of 5,000, whose frequencies follow Zipf's law."""
    ranks = (int(5000 ** rng.random()) for _ in range(12))
    return " ".join("w" + "".join("bcdfghjkmn"[int(digit)] for digit in str(rank)) + "o" for rank in ranks)


def recall_ms(url: str, folder: Path, rng: random.Random) -> float:
    """The mean time from a task's start to its recall, by the journal."""
    with serving(folder / "agents.toml", environment(url, folder)) as (_, server):
        times = []
        for _ in range(200):
            request = {"input": sentence(rng), "context": {"customer_id": "c-1"}, "wait": True}
            run = fetch(f"{server}/v1/runs", request)["run"]
            trace = subprocess.check_output([REACH, "trace", run, "--json"], cwd=folder, env=environment(url, folder))
            at = {event["type"]: datetime.fromisoformat(event["at"]) for event in map(json.loads, trace.splitlines())}
            times.append(1000 * (at["recalled"] - at["task_started"]).total_seconds())
        return statistics.mean(times)


def copy_memories(store: Path, times: int) -> None:
    """Stands in for more runs, all of one customer, which is the worst case."""
    columns = "shelf, worker, context, marks, run, text, tainted, created_at, model, vector"
    with sqlite3.connect(store) as db:
        for _ in range(times):
            (last,) = db.execute("SELECT max(id) FROM memories").fetchone()
            db.execute(
                f"INSERT INTO memories (id, {columns}) SELECT id + ?, {columns} FROM memories WHERE id <= 1000", [last]
            )
            db.execute("INSERT INTO memory_terms SELECT shelf, term, id + ? FROM memory_terms WHERE id <= 1000", [last])
    db.close()


def recall() -> None:
    rng = random.Random(1)
    with standin() as url:
        for by, keys in (("keywords", MEMORY), ("keywords and meaning", MEMORY + EMBEDDINGS)):
            with scratch() as folder:
                (folder / "agents.toml").write_text(LEARNER + keys + KEYS)
                requests = [{"input": sentence(rng), "context": {"customer_id": "c-1"}} for _ in range(1000)]
                subprocess.check_output(
                    batch(folder / "agents.toml", requests, 8, folder), env=environment(url, folder)
                )
                for copies, memories in ((9, 10_000), (90, 100_000)):
                    copy_memories(folder / "reach.db", copies)
                    report(memories=memories, by=by, recall_ms=recall_ms(url, folder, rng))
        with scratch() as folder:
            (folder / "agents.toml").write_text(LEARNER + KEYS)
            for more in (1000, 9000):
                cards = ({part: sentence(rng) for part in ("scene", "rule", "counterexample")} for _ in range(more))
                (folder / "cards.jsonl").write_text("".join(json.dumps(card) + "\n" for card in cards))
                for words in (["import", "cards.jsonl"], ["list", "--json"]):
                    listed = subprocess.check_output([REACH, "cards", *words], cwd=folder, env=environment(url, folder))
                report(cards=len(json.loads(listed)), recall_ms=recall_ms(url, folder, rng))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (in_flight, waiting, recall)}
    for name in sys.argv[1:] or parts:
        parts[name]()
