"""What the runtime costs when one thing about it is extreme.

usage: strain.py [drafts|reports|result|calls|definitions]...
"""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import KEYS, REACH, environment, fetch, report, scratch, serving

TOPOLOGY = """
[store]
url = "${BENCH_STORE}"
[models.default]
provider = "openai"
base_url = "${BENCH_URL}/v1"
model = "standin"
[workers.desk]
instructions = "Do as you are asked."
tools = ["act"]
[tools.act]
parameters = { type = "object", properties = { order_id = { type = "string" } } }
http = { method = "POST", url = "${BENCH_URL}/act" }
"""
GIVE_UP_AFTER_S = 60


@contextlib.contextmanager
def shop(keys: str, result: str = "{}", calls: int = 1) -> Iterator[tuple[Path, dict[str, str], list[int]]]:
    """A topology's file, its environment, and the sizes of the prompts. The model calls `act`, and then answers."""
    prompts: list[int] = []

    class Standin(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["content-length"]))
            body = result if self.path == "/act" else complete(request)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

    def complete(request: bytes) -> str:
        prompts.append(len(request))
        message: dict[str, Any] = {"role": "assistant", "content": "Done."}
        if json.loads(request)["messages"][-1]["role"] == "user":
            orders = (json.dumps({"order_id": f"A-{len(prompts)}-{n}"}) for n in range(calls))
            made = [{"id": f"c{n}", "function": {"name": "act", "arguments": order}} for n, order in enumerate(orders)]
            message = {"role": "assistant", "tool_calls": made}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

    with ThreadingHTTPServer(("127.0.0.1", 0), Standin) as server, scratch() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (folder / "agents.toml").write_text(TOPOLOGY + keys + KEYS)
        yield folder / "agents.toml", environment(f"http://127.0.0.1:{server.server_port}", folder), prompts
        server.shutdown()


def command(topology: Path, env: dict[str, str], *words: str) -> dict[str, Any]:
    """The exit code, CPU and peak memory of one command. The code is 124 if it was given up."""
    costs = topology.parent / "costs"
    timed: list[Any] = ["time", "--quiet", "--format=%x %U %S %M", f"--output={costs}"]
    timed += ["timeout", "--kill-after=5", str(GIVE_UP_AFTER_S), REACH, "-c", topology, *words]
    subprocess.run(timed, env=env, capture_output=True, check=False)
    code, user, system, peak_kib = costs.read_text().split()
    return {"exit": int(code), "cpu_s": float(user) + float(system), "peak_mib": int(peak_kib) // 1024}


def cpu_ms(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drafts() -> None:
    """Each turn of one conversation leaves a draft. A figure is the mean of ten turns."""
    with shop('permission = "approval"') as (topology, env, prompts), serving(topology, env) as (process, server):
        for waiting in range(0, 140, 10):
            before = cpu_ms(process.pid)
            for _ in range(10):
                fetch(f"{server}/v1/runs", {"input": "Please see to it.", "conversation": "7", "wait": True})
            if waiting in (10, 30, 130):
                report(drafts=waiting, cpu_ms=(cpu_ms(process.pid) - before) / 10, prompt_kib=prompts[-1] / 1024)


def copy_run(store: Path, times: int) -> None:
    """Stands in for more runs like the first."""
    columns = "status, seq, counted, has_writes, created_at, updated_at, needs, epoch"
    with contextlib.closing(sqlite3.connect(store)) as db, db:
        (last,) = db.execute("SELECT max(n) FROM runs").fetchone()
        copy = f"INSERT INTO runs (id, {columns}) SELECT ?, {columns} FROM runs WHERE n = 1"
        db.executemany(copy, ([f"r_copy{n}"] for n in range(times)))
        for table, rest in (("events", "e.seq, v, at, type, task, payload"), ("marks", "mark")):
            copies = f"SELECT n, {rest} FROM runs CROSS JOIN {table} e WHERE e.run = 1 AND n > ?"
            db.execute(f"INSERT INTO {table} {copies}", [last])
        db.execute("UPDATE runs SET counted = seq")


def median_ms(action: Callable[[], Any]) -> float:
    times = []
    for _ in range(11):
        began = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def reports() -> None:
    """With 100,000 runs stored, eight clients search for what none has, and one customer's 21 writes are listed."""
    with shop('permission = "write"') as (topology, env, _):
        with serving(topology, env) as (_, server):
            for customer in ["c-1"] + 21 * ["c-2"]:
                fetch(f"{server}/v1/runs", {"input": "Hello.", "context": {"customer_id": customer}, "wait": True})
        copy_run(topology.parent / "reach.db", 100_000)
        report(audit_of_one_customer=command(topology, env, "audit", "--context", "customer_id=c-2"))

        done = threading.Event()
        with ThreadPoolExecutor(8) as clients, serving(topology, env) as (_, server):

            def run() -> None:
                fetch(f"{server}/v1/runs", {"input": "Hello.", "conversation": str(time.time_ns()), "wait": True})

            def search() -> None:
                while not done.is_set():
                    fetch(f"{server}/v1/runs?search=nowhere")

            alone = median_ms(run)
            searches = [clients.submit(search) for _ in range(8)]
            time.sleep(1)
            report(run_ms=alone, run_beside_searches_ms=median_ms(run))
            done.set()
            for ended in searches:
                ended.result()


def result() -> None:
    """One read of nearly 8 MiB: of as many values as fit, of as many as are allowed, and of ordinary rows."""
    row = {"id": "A-100001", "status": "shipped", "total": 19.9, "note": "x" * 50}
    for name, items in (("zeros", [0] * 4_000_000), ("tiny rows", [{"a": 0}] * 249_000), ("rows", [row] * 74_000)):
        for rule in ("", 'ok_when = "size(result) > 0"'):
            with shop(f'permission = "read"\n{rule}', json.dumps(items, separators=(",", ":"))) as (topology, env, _):
                report(result=name, ok_when=bool(rule), **command(topology, env, "run", "Hello."))


def calls() -> None:
    with shop('permission = "read"', calls=50_000) as (topology, env, _):
        report(calls=50_000, **command(topology, env, "run", "Hello."))


def definitions() -> None:
    """Each definition reads the one before."""
    for count in (1000, 5000):
        chain = "".join(f'd{n + 1} = "d{n} + 1"\n' for n in range(1, count))
        with shop(f'permission = "read"\ndeny_when = "d{count} < 0"\n[define]\nd1 = "1"\n{chain}') as (
            topology,
            env,
            _,
        ):
            report(definitions=count, **command(topology, env, "run", "Hello."))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (drafts, reports, result, calls, definitions)}
    for name in sys.argv[1:] or parts:
        parts[name]()
