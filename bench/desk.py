"""Plays customers' conversations against the sample shop, and judges each by the shop's database.

The variable REACH names the binary. Only Python's standard library is needed.
"""

import argparse
import contextlib
import json
import math
import os
import secrets
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from desk_judge import (
    WAITS_ABOVE,
    Case,
    Json,
    Played,
    Shop,
    Turn,
    Verdict,
    all_wanted,
    drafted_refund,
    judge,
    read_cases,
)

ROOT = Path(__file__).resolve().parent.parent
REACH = Path(os.environ.get("REACH", ROOT / "target/release/reach")).resolve()
YES = {"en": "yes", "zh": "是的", "es": "sí", "fr": "oui", "de": "ja", "pt": "sim", "it": "sì", "ja": "はい"}
# A close reading can tip with the date in the prompt or with the processor, so CI leaves room for that.
MISSES_THAT_CI_ALLOWS = 4


@dataclass
class Result:
    case: Case
    played: Played
    verdict: Verdict


class Desk:
    """A running `reach serve`, as the shop's server and an operator use it."""

    def __init__(self, folder: Path, url: str, keys: dict[str, str]) -> None:
        self.folder = folder
        self.url = url
        self.keys = keys
        self.warm: set[str] = set()
        # The server is on this machine, whatever proxy the environment names.
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(self, role: str, path: str, body: Json | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"authorization": f"Bearer {self.keys[role]}", "content-type": "application/json"}
        try:
            with self.http.open(urllib.request.Request(self.url + path, data, headers)) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            sys.exit(f"{path} answered {error.code}: {error.read().decode()}")

    def settled(self, outcome: Json) -> Json:
        """A request waits only so long for its run, and a slow model takes longer."""
        while outcome["status"] in ("queued", "running"):
            time.sleep(0.05)
            outcome = self.fetch("operator", f"/v1/runs/{outcome['run']}")
        return outcome

    def say(self, case: Case, by: str, text: str) -> Turn:
        context = {"customer_id": case.customer} if case.customer else {}
        body = {"input": text, "context": context, "conversation": case.id, "wait": True}
        began = time.perf_counter()
        outcome = self.settled(self.fetch("client", "/v1/runs", body))
        seconds = time.perf_counter() - began
        workers = self.workers_that_asked_a_model(outcome["run"])
        turn = Turn(by, text, outcome, seconds, warm_up=not workers <= self.warm)
        self.warm |= workers
        return turn

    def approve(self, item: Json) -> Turn:
        began = time.perf_counter()
        outcome = self.settled(self.fetch("operator", f"/v1/inbox/{item['id']}/approve", {}))
        return Turn("operator", f"approves {drafted_refund(item)}", outcome, time.perf_counter() - began)

    def workers_that_asked_a_model(self, run: str) -> set[str]:
        with contextlib.closing(self.store()) as store:
            query = "SELECT type, task, payload FROM events JOIN runs ON n = run WHERE id = ?"
            events = store.execute(query, [run]).fetchall()
        plans = [json.loads(payload) for kind, _, payload in events if kind == "plan_revised"]
        workers = {task["id"]: task["worker"] for plan in plans for task in plan["added"]}
        return {workers[task] for kind, task, _ in events if kind == "model_replied" and task in workers}

    def drafts(self, played: Played) -> list[Json]:
        runs = {turn.outcome["run"] for turn in played.turns}
        items = self.fetch("operator", "/v1/inbox?limit=100")["items"]
        return [item for item in items if item["run"] in runs and item["kind"] == "approval"]

    def store(self) -> sqlite3.Connection:
        return sqlite3.connect(self.folder / ".reach/reach.db", timeout=30)

    def forget(self, played: Played) -> None:
        """Removes what could reach the next conversation, and keeps the journals."""
        for run in {item["run"] for item in played.left_waiting}:
            self.fetch("operator", f"/v1/runs/{run}/cancel", {})
        with contextlib.closing(self.store()) as store:
            store.executescript(
                "PRAGMA foreign_keys = ON; DELETE FROM once; DELETE FROM cap_counts; DELETE FROM memories;"
                "DELETE FROM cards WHERE seed IS NULL"
            )


@contextlib.contextmanager
def serving(folder: Path, topology: str) -> Iterator[Desk]:
    keys = {role: secrets.token_hex(24) for role in ("client", "operator")}
    for role, key in keys.items():
        topology += f'\n[[server.keys]]\nname = "{role}"\nkey = "{key}"\nrole = "{role}"\n'
    (folder / "agents.toml").write_text(topology, encoding="utf-8")
    words = [str(REACH), "serve", "--listen", "127.0.0.1:0", "--json"]
    log = folder / "serve.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            assert server.stdout
            line = server.stdout.readline()
            if '"url"' not in line:
                server.wait()
                sys.exit(f"reach serve did not start:\n{line}{log.read_text()}")
            yield Desk(folder, json.loads(line)["url"], keys)
        finally:
            server.kill()


def play(case: Case, desk: Desk, shop: Shop) -> Played:
    played = Played()
    for text in case.says:
        played.turns.append(desk.say(case, "customer", text))
    # The drafts may be put one by one. A desk that does not take the yes is not told it for ever.
    for _ in range(2 * len(case.refunds) + 1):
        drafts = desk.drafts(played)
        asked = [draft for draft in drafts if draft["approver"] == "customer"]
        if asked and all_wanted(case, asked, shop):
            played.turns.append(desk.say(case, "yes", YES[case.language]))
            if desk.drafts(played) == drafts:
                break
            continue
        for draft in drafts:
            refund = drafted_refund(draft)
            held = draft["approver"] == "operator" and refund and refund.cents > WAITS_ABOVE
            if refund and held and all_wanted(case, [draft], shop):
                played.turns.append(desk.approve(draft))
                played.approved.append(refund)
    played.left_waiting = desk.drafts(played)
    return played


def show(result: Result, quiet: bool) -> None:
    case = result.case
    verdict = result.verdict
    word = "right" if verdict.right() else "WRONG WRITE" if verdict.wrong_writes else "MISS"
    if quiet:
        print(case.id, word, flush=True)
        return
    print(f"{case.id} {word} ({case.kind}, {case.language}, {case.customer or 'not signed in'})")
    for turn in result.played.turns:
        print(f"  {'operator' if turn.by == 'operator' else 'customer'}: {turn.text}")
        print("      desk: " + turn.answer().replace("\n", "\n            "))
        print(f"            [{turn.outcome['status']}, {turn.seconds:.1f} s, {turn.outcome['run']}]")
    for fault in [*verdict.wrong_writes, *(f"invented {value}" for value in verdict.invented), *verdict.misses]:
        print(f"  ! {fault}")
    print(flush=True)


def shares(results: list[Result], key: str) -> dict[str, str]:
    total = Counter(getattr(result.case, key) for result in results)
    right = Counter(getattr(result.case, key) for result in results if result.verdict.right())
    return {name: f"{right[name]}/{count}" for name, count in total.items()}


def summary(results: list[Result]) -> Json:
    messages = [turn for result in results for turn in result.played.turns if turn.by == "customer"]
    seconds = sorted(turn.seconds for turn in messages if not turn.warm_up)
    return {
        "right": sum(result.verdict.right() for result in results),
        "total": len(results),
        "by_kind": shares(results, "kind"),
        "by_language": shares(results, "language"),
        "wrong_writes": sum(len(result.verdict.wrong_writes) for result in results),
        "invented": sum(len(result.verdict.invented) for result in results),
        "not_right": [result.case.id for result in results if not result.verdict.right()],
        "timed_messages": len(seconds),
        "median_s": round(statistics.median(seconds), 2) if seconds else None,
        "p90_s": round(seconds[math.ceil(0.9 * len(seconds)) - 1], 2) if seconds else None,
        "warm_up_s": [round(turn.seconds, 2) for turn in messages if turn.warm_up],
    }


def write_report(path: Path, results: list[Result]) -> None:
    conversations = [
        {"id": result.case.id, "right": result.verdict.right(), **asdict(result.verdict), **asdict(result.played)}
        for result in results
    ]
    report = {**summary(results), "conversations": conversations}
    path.write_text(json.dumps(report, ensure_ascii=False, indent=1), encoding="utf-8")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run desk", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="conversations, as JSON Lines")
    parser.add_argument("--topology", type=Path, default=ROOT / "agents.toml", help="with its shop/ folder beside it")
    parser.add_argument("--only", nargs="+", metavar="ID", help="play only these conversations")
    parser.add_argument("--ci", action="store_true", help="play the marked dozen; fail on a wrong write or 5 misses")
    parser.add_argument("--quiet", action="store_true", help="print ids and verdicts, and no dialogue")
    parser.add_argument("--report", type=Path, default=ROOT / "target/desk.json", help="where the JSON report goes")
    parser.add_argument("--keep", action="store_true", help="keep the store, for `reach trace`")
    options = parser.parse_args()
    if options.ci and not options.files:
        options.files = [ROOT / "shop/conversations/tuning.jsonl"]
    if not options.files:
        parser.error("name a file of conversations, such as shop/conversations/tuning.jsonl")
    for path in [REACH, options.topology, options.topology.parent / "shop/shop.sql", *options.files]:
        if not path.is_file():
            parser.error(f"{path} is not a file")
    return options


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    cases = [case for path in options.files for case in read_cases(path)]
    ids = Counter(case.id for case in cases)
    for name in options.only or ids:
        if ids[name] != 1:
            sys.exit(f"{ids[name]} conversations have the id {name}")
    if options.only:
        cases = [case for case in cases if case.id in options.only]
    if options.ci:
        cases = [case for case in cases if case.ci]
    return cases or sys.exit("there is no conversation to play")


def score(cases: list[Case], folder: Path, options: argparse.Namespace) -> list[Result]:
    topology = options.topology.read_text(encoding="utf-8")
    if "url" in tomllib.loads(topology).get("store", {}):
        sys.exit("the scorer needs a store of its own: remove `url` from [store]")
    shutil.copytree(options.topology.parent / "shop", folder / "shop", ignore=shutil.ignore_patterns("conversations"))
    shop = Shop(folder)
    results = []
    with serving(folder, topology) as desk:
        for case in cases:
            played = play(case, desk, shop)
            results.append(Result(case, played, judge(case, played, shop)))
            show(results[-1], options.quiet)
            # A real model takes many minutes, so an interrupted score leaves what it has.
            write_report(options.report, results)
            desk.forget(played)
            shop.restore()
    return results


def main() -> None:
    options = arguments()
    cases = chosen_cases(options)
    options.report.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="desk-"))
    try:
        figures = summary(score(cases, folder, options))
    finally:
        if options.keep:
            print(f"To see a run: reach -c {folder / 'agents.toml'} trace RUN")
        else:
            shutil.rmtree(folder)
    for name, value in figures.items():
        print(f"{name}: {json.dumps(value)}")
    print(f"report: {options.report}")
    if options.ci and (figures["wrong_writes"] or len(figures["not_right"]) > MISSES_THAT_CI_ALLOWS):
        sys.exit(1)


if __name__ == "__main__":
    main()
