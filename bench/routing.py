"""How often the shop's intent worker routes a message of Bitext's customer support data set rightly.

usage: routing.py FILE.csv [SEED] [ROWS]

The file needs the columns `utterance` and `intent`. Each row is a whole run of the root agents.toml.
"""

import csv
import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from harness import HERE, REACH, batch, report, scratch

# The samples of the validation split whose misses shaped the prompt. They are left out.
USED_FOR_TUNING = [(1, 200), (2, 60)]
# Every other intent is "other".
KINDS = {
    "track_order": "track",
    "track_refund": "track",
    "delivery_period": "track",
    "get_refund": "refund",
    "complaint": "complaint",
}


def main(path: str, seed: str = "3", size: str = "200") -> None:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for used_seed, used_size in USED_FOR_TUNING:
        used = set(random.Random(used_seed).sample(range(len(rows)), used_size))
        rows = [row for index, row in enumerate(rows) if index not in used]
    rows = random.Random(int(seed)).sample(rows, int(size))
    asked, right = Counter[str](), Counter[str]()
    with scratch() as folder:
        shutil.copy(HERE.parent / "agents.toml", folder)
        shutil.copytree(HERE.parent / "shop", folder / "shop")
        requests = [{"input": row["utterance"], "context": {"customer_id": "c-1"}} for row in rows]
        began = time.perf_counter()
        outcomes = subprocess.run(
            batch(folder / "agents.toml", requests, 1, folder), stdout=subprocess.PIPE, check=False
        )
        seconds = time.perf_counter() - began
        for row, outcome in zip(rows, map(json.loads, outcomes.stdout.splitlines()), strict=True):
            trace = subprocess.check_output([REACH, "trace", outcome["run"], "--json"], cwd=folder).splitlines()
            outputs = (json.loads(event)["data"].get("output") for event in trace)
            found, wanted = next((one["kind"] for one in outputs if one), None), KINDS.get(row["intent"], "other")
            asked[wanted] += 1
            right[wanted] += found == wanted
            if found != wanted:
                print(f"{row['intent']} as {found}: {row['utterance']}", file=sys.stderr)
    by_kind = {kind: f"{right[kind]}/{asked[kind]}" for kind in asked}
    report(right=right.total(), rows=asked.total(), s_per_row=seconds / len(rows), **by_kind)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
