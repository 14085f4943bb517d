"""A scripted analyst, which remembers nothing and is not told what was planted.

Each reply follows from the one request that it answers: from the question, any cards, and the results that the prompt
still shows. A figure that the prompt has lost is asked for again. It makes the same queries in the same batches at
either depth, so the two differ only in what the runtime adds and keeps.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

Json = dict[str, Any]
Row = dict[str, str]
TOOL = "ask_warehouse"
DAY = "replace(replace(day, '-', ''), '/', '')"


@dataclass
class Test:
    """A query, with the hypothesis behind it."""

    premise: str
    expected: str
    query: str
    # The rows that the rest of the analysis needs.
    keep: Callable[[list[Row]], list[Row]] = lambda rows: rows
    holds: bool = True


class Missing(Exception):
    """The analysis cannot go on without the results of these tests."""

    def __init__(self, tests: list[Test]) -> None:
        self.tests = tests


class Analysis:
    """The analysis of one question, as far as the results in a prompt allow."""

    def __init__(self, prompt: str, results: dict[str, list[Row]]) -> None:
        self.prompt = prompt
        self.results = results
        self.seen: list[Test] = []
        self.week = date.fromisoformat(re.findall(r"week of (\d{4}-\d\d-\d\d)", prompt)[0])

    def rows(self, *tests: Test) -> list[list[Row]]:
        missing = [test for test in tests if test.query not in self.results]
        if missing:
            raise Missing(missing)
        self.seen += tests
        return [test.keep(self.results[test.query]) for test in tests]

    def by_week(self, columns: str, where: str, day: str = DAY, spelling: str = "%Y%m%d") -> str:
        start, before = self.week.strftime(spelling), (self.week - timedelta(weeks=1)).strftime(spelling)
        return (
            f"SELECT {columns}, sum(value) FILTER (WHERE {day} < '{start}') AS week_before, "
            f"sum(value) FILTER (WHERE {day} >= '{start}') AS this_week "
            f"FROM metrics WHERE {where} AND {day} >= '{before}' GROUP BY {columns}"
        )

    def find_metric(self) -> str:
        """Without a card it walks into the alias first, and then looks at the names and the days."""
        if on_a_card := re.search(r"New users are the metric `(\w+)`", self.prompt):
            return on_a_card[1]
        guess = self.by_week("channel", "metric = 'new_users'", "day", "%Y-%m-%d")
        self.rows(Test("One channel lost new users", "One channel is far lower", guess))
        names, _days = self.rows(
            Test(
                "New users go by a code",
                "The glossary has it",
                "SELECT metric, meaning FROM glossary",
                lambda rows: [row for row in rows if row["meaning"] == "new users"],
            ),
            Test(
                "A channel spells its days differently",
                "Another format",
                "SELECT channel, max(day) AS last_day FROM metrics GROUP BY channel",
                lambda rows: [row for row in rows if "-" not in row["last_day"]],
            ),
        )
        return names[0]["metric"]

    def answer(self) -> str:
        metric = self.find_metric()
        [worst], [side] = self.rows(
            Test(
                "One channel lost new users",
                "One channel is far lower",
                self.by_week("channel", f"metric = '{metric}'"),
                lambda rows: [min(rows, key=lambda row: int(row["this_week"]) - int(row["week_before"]))],
            ),
            Test(
                "The whole business fell",
                "Other metrics fell in every channel",
                self.by_week("metric, channel", f"metric != '{metric}'"),
                lambda rows: [min(rows, key=lambda row: int(row["this_week"]) / int(row["week_before"]))],
                holds=False,
            ),
        )
        channel = worst["channel"]
        first = (self.week - timedelta(weeks=1)).strftime("%Y%m%d")
        (last_good, first_bad), notes = self.rows(
            Test(
                f"The {channel} channel fell on one day",
                "A step",
                f"SELECT day, value FROM metrics WHERE metric = '{metric}' AND channel = '{channel}' "
                f"AND {DAY} >= '{first}' ORDER BY day",
                largest_step,
            ),
            Test(
                f"A change to {channel} caused it",
                "A note from that day",
                "SELECT day, channel, note FROM notes ORDER BY day",
                lambda rows: [row for row in rows if row["channel"] in (channel, side["channel"])],
            ),
        )
        cause = next(note for note in notes if note["channel"] == channel)
        return (
            f"New users from {channel} fell from {worst['week_before']} to {worst['this_week']}. "
            f"On {cause['day']} they went from {last_good['value']} to {first_bad['value']} a day: {cause['note']} "
            f"The fall of {side['metric']} in {side['channel']}, from {side['week_before']} to {side['this_week']}, "
            "is unrelated."
        )


def largest_step(rows: list[Row]) -> list[Row]:
    pairs = [[before, after] for before, after in pairwise(rows)]
    return min(pairs, key=lambda pair: int(pair[1]["value"]) - int(pair[0]["value"]))


def reply(request: Json) -> Json:
    """The assistant's message for a Chat Completions request."""
    return step(request["messages"]) if request.get("tools") else iteration(request["messages"][-1]["content"])


def content_of(result: str) -> str:
    return result.partition(">")[2].partition("</result>")[0]


def step(messages: list[Json]) -> Json:
    """A step of `react`."""
    queries = {}
    results = {}
    for message in messages:
        for call in message.get("tool_calls") or []:
            queries[call["id"]] = json.loads(call["function"]["arguments"])["query"]
        if message["role"] == "tool":
            rows = json.loads(content_of(message["content"]))
            results[queries[message["tool_call_id"]]] = [{k: str(v) for k, v in row.items()} for row in rows]
    try:
        return {"content": Analysis(messages[1]["content"], results).answer()}
    except Missing as missing:
        calls = []
        for number, test in enumerate(missing.tests, len(queries)):
            function = {"name": TOOL, "arguments": compact({"query": test.query})}
            calls.append({"id": f"call{number:05}", "type": "function", "function": function})
        return {"content": None, "tool_calls": calls}


def iteration(prompt: str) -> Json:
    """A round of the Ralph loop."""
    results = {}
    unjudged = {}
    for node in prompt.split("\n\nNode ")[1:]:
        call, _, result = node.partition(f"\n{TOOL} ")[2].partition("\n")
        query = json.loads(call)["query"]
        header, *lines = content_of(result).splitlines()
        results[query] = [dict(zip(header.split("|"), line.split("|"), strict=True)) for line in lines]
        if "(no verdict" in node.partition("\n")[0]:
            unjudged[query] = int(node.partition(" ")[0])

    analysis = Analysis(prompt, results)
    thought: Json = {}
    try:
        thought["answer"] = {"text": analysis.answer()}
    except Missing as missing:
        thought["plan"] = [
            {"premise": test.premise, "expected": test.expected, "tool": TOOL, "args": {"query": test.query}}
            for test in missing.tests
        ]
    verdicts = []
    for test in analysis.seen:
        if test.query in unjudged:
            kept = test.keep(results[test.query])
            quote = "\n".join("|".join(row.values()) for row in kept)
            holds = test.holds if kept else "inconclusive"
            verdicts.append({"node": unjudged[test.query], "quote": quote, "holds": holds})
    return {"content": compact({"verdicts": verdicts, **thought} if verdicts else thought)}


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
