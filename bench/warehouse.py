"""Makes up a product's figures from a seed, with a cause for an analyst to find and three things in its way.

New users fall in the last week because of one channel. Another channel loses far more of its page views, which costs
no new users. The metric for new users goes by a code, and one channel writes its days in another way.
"""

import contextlib
import random
import sqlite3
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

CHANNELS = ["ads", "search", "email", "partner", "social"]
ALIASES = ["reg_uv", "nu_cnt", "acq_uv", "fl_uv", "su_total"]
# The other metrics, each with its meaning and its size beside that of new users.
OTHER_METRICS = {"pv": ("page views", 40), "ord_cnt": ("paid orders", 2), "gmv": ("revenue", 75)}
# Each cause comes with a word that an answer which names it can hardly avoid.
CAUSES = {
    "budget": "The monthly budget ran out, and the campaigns stopped.",
    "certificate": "The certificate of the landing page expired.",
    "captcha": "A new captcha on the sign-up form rejects most people.",
    "redirect": "A redirect was removed, so the links lead nowhere.",
    "suspended": "The account was suspended pending a review.",
    "voucher": "The welcome voucher was withdrawn.",
}
SIDE_NOTE = "The tracking script was replaced, and counts fewer views."
HARMLESS_NOTES = ["The banner got a new colour.", "A colleague took over the weekly report.", "The logo was updated."]
ODD_SPELLINGS = ["%Y/%m/%d", "%Y%m%d"]
DAYS = 28

SCHEMA = """
CREATE TABLE metrics (day TEXT, channel TEXT, metric TEXT, value INTEGER);
CREATE TABLE glossary (metric TEXT, meaning TEXT);
CREATE TABLE notes (day TEXT, channel TEXT, note TEXT);
"""


@dataclass(frozen=True)
class Warehouse:
    """What was planted in one warehouse."""

    seed: int
    alias: str
    week: date
    channel: str
    cause: str
    since: date
    side_channel: str
    odd_channel: str
    odd_spelling: str
    # The new users of `channel` in the week before, and in the last week.
    before: int
    after: int

    @property
    def question(self) -> str:
        return f"Why did new users fall in the week of {self.week}?"

    @property
    def cards(self) -> list[str]:
        """The rules that an analyst who knows this warehouse would have written down."""
        sample = self.week.strftime(self.odd_spelling)
        about_days = (
            f"The channel {self.odd_channel} writes days like {sample}, so compare "
            "replace(replace(day, '-', ''), '/', '') with days written as YYYYMMDD."
        )
        return [f"New users are the metric `{self.alias}`.", about_days]


def build(seed: int, path: Path) -> Warehouse:
    """Writes the SQLite database of a seed."""
    rng = random.Random(seed)
    alias = rng.choice(ALIASES)
    channel, side_channel, *others = rng.sample(CHANNELS, len(CHANNELS))
    odd_channel = rng.choice([channel, side_channel, others[0]])
    odd_spelling = rng.choice(ODD_SPELLINGS)
    week = date(2026, 3, 2) + timedelta(weeks=rng.randrange(30))
    since = week + timedelta(days=rng.randrange(3))
    cause = rng.choice(sorted(CAUSES))
    left = rng.uniform(0.15, 0.45)
    sizes = {name: rng.randint(40, 160) for name in CHANNELS} | {channel: rng.randint(120, 260)}
    metrics = {alias: ("new users", 1)} | OTHER_METRICS

    rows = []
    weekly = [0] * (DAYS // 7)
    for number in range(DAYS):
        day = week + timedelta(days=number + 7 - DAYS)
        for name in CHANNELS:
            for metric, (_, scale) in metrics.items():
                value = sizes[name] * scale * rng.uniform(0.92, 1.08)
                if name == channel and metric == alias and day >= since:
                    value *= left
                if name == side_channel and metric == "pv" and day >= week:
                    value *= 0.1
                if name == channel and metric == alias:
                    weekly[number // 7] += round(value)
                rows.append(
                    (day.strftime(odd_spelling) if name == odd_channel else str(day), name, metric, round(value))
                )

    notes = [(str(since), channel, CAUSES[cause]), (str(week), side_channel, SIDE_NOTE)]
    for note in HARMLESS_NOTES:
        notes.append((str(week + timedelta(days=rng.randint(-20, 5))), rng.choice(others), note))
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        database.executemany("INSERT INTO metrics VALUES (?, ?, ?, ?)", rows)
        database.executemany("INSERT INTO glossary VALUES (?, ?)", sorted((m, of[0]) for m, of in metrics.items()))
        database.executemany("INSERT INTO notes VALUES (?, ?, ?)", sorted(notes))
    before, after = weekly[-2:]
    return Warehouse(seed, alias, week, channel, cause, since, side_channel, odd_channel, odd_spelling, before, after)
