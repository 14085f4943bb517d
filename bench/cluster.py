"""Throughput and failover on PostgreSQL. It needs the server that .ci/services starts.

usage: .ci/services bench/run cluster
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator

from harness import HERE, KEYS, environment, fetch, load, report, scratch, serving, standin

Node = tuple["subprocess.Popen[str]", str]
POSTGRES = os.environ["REACH_TEST_POSTGRES"]
CAPACITY = 50


def ask_postgres(query: str) -> str:
    return subprocess.check_output(["psql", POSTGRES, "-Atc", query], text=True).strip()


@contextlib.contextmanager
def cluster(size: int, delay: float) -> Iterator[tuple[str, list[Node]]]:
    schema = f"bench_{time.time_ns()}"
    ask_postgres(f"CREATE SCHEMA {schema}")
    with standin(delay) as url, scratch() as folder, contextlib.ExitStack() as stack:
        limits = f"\n[limits]\nmax_active_runs = {CAPACITY}\n"
        (folder / "agents.toml").write_text((HERE / "refund.toml").read_text() + limits + KEYS)
        env = environment(url, folder, BENCH_STORE=f"{POSTGRES}?options[search_path]={schema}")
        yield schema, [stack.enter_context(serving(folder / "agents.toml", env)) for _ in range(size)]


def throughput(size: int, delay: float, runs: int) -> None:
    with cluster(size, delay) as (schema, nodes):
        began = time.perf_counter()
        assert load([url for _, url in nodes], runs, 2 * CAPACITY) == {"done"}
        rate = runs / (time.perf_counter() - began)
        tables = f"FROM pg_class WHERE relnamespace = '{schema}'::regnamespace AND relkind = 'r'"
        stored = int(ask_postgres(f"SELECT sum(pg_total_relation_size(oid)) {tables}"))
        report(nodes=size, model_s=delay, runs_per_s=rate, stored_kib_per_run=stored / 1024 / runs)


def failover(how: signal.Signals) -> None:
    """From the signal until the other node has started the last of a node's runs, with the default lease."""
    with cluster(2, 60) as (schema, [(process, url), _]):
        started = f"SELECT count(*) FROM {schema}.events WHERE type = 'run_started'"
        for _ in range(CAPACITY):
            fetch(f"{url}/v1/runs", {"input": "Please see to it."})
        began = time.perf_counter()
        while ask_postgres(started) != str(CAPACITY):
            began = time.perf_counter()
        process.send_signal(how)
        while ask_postgres(started) != str(2 * CAPACITY):
            time.sleep(0.05)
        report(signal=how.name, failover_s=time.perf_counter() - began)


if __name__ == "__main__":
    for nodes in (1, 2, 3):
        throughput(nodes, 0.25, 1000 * nodes)
    throughput(3, 0, 5000)
    for how in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
        failover(how)
