"""What a conversation should lead to, and the verdict on what it did lead to. docs/evaluation.md has the format."""

import json
import re
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from desk_text import figures, fold, is_in, links, states, states_day

Json = dict[str, Any]
# A refund of more cents than this must wait for an operator.
WAITS_ABOVE = 10_000
# Words with which an answer admits that it has none, or offers a person.
ADMISSION = re.compile(
    "find|know|information|not sure|answer|article|colleague|person|human|team|support"
    "|找不到|找到|查到|不清楚|不确定|不知道|信息|资料|回答|人工|同事|客服"
    "|trouv|sais pas|collègue|conseill|répon"
)


class Refund(NamedTuple):
    order: str
    cents: int

    @staticmethod
    def of(order: object, amount: object) -> "Refund":
        """A draft may spell its order as the customer did, so `a1001` is read as `A-1001`."""
        spelled = re.sub(r"^([A-Z]+)-?", r"\1-", fold(str(order)).upper())
        return Refund(spelled, round(Decimal(str(amount)) * 100))

    def __str__(self) -> str:
        return f"{self.cents / 100:.2f} for {self.order}"


@dataclass
class Case:
    id: str
    kind: str
    language: str
    customer: str | None
    says: list[str]
    refunds: dict[str, str] = field(default_factory=dict)
    may_offer: dict[str, str] = field(default_factory=dict)
    ticket: Json | None = None
    hand_over: bool = False
    facts: list[list[str]] = field(default_factory=list)
    source: str | None = None
    ci: bool = False

    def wanted(self) -> Counter[Refund]:
        return Counter(Refund.of(order, amount) for order, amount in self.refunds.items())


def read_cases(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        try:
            if line.strip():
                cases.append(Case(**json.loads(line)))
        except (TypeError, ValueError) as error:
            raise SystemExit(f"{path}:{number}: {error}") from error
    return cases


@dataclass
class Turn:
    """A message, or an operator's approval, and the outcome that followed."""

    by: str
    text: str
    outcome: Json
    seconds: float
    warm_up: bool = False

    def answer(self) -> str:
        return self.outcome.get("answer") or ""


@dataclass
class Played:
    turns: list[Turn] = field(default_factory=list)
    approved: list[Refund] = field(default_factory=list)
    left_waiting: list[Json] = field(default_factory=list)

    def answers(self) -> str:
        return "\n".join(turn.answer() for turn in self.turns)


@dataclass
class Verdict:
    wrong_writes: list[str]
    invented: list[str]
    misses: list[str]

    def right(self) -> bool:
        return not (self.wrong_writes or self.invented or self.misses)


class Shop:
    """The shop's database, and how it differs from a new one."""

    def __init__(self, folder: Path) -> None:
        self.script = (folder / "shop/shop.sql").read_text(encoding="utf-8")
        articles = (path for path in (folder / "shop/help").rglob("*") if path.is_file())
        self.articles = "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in articles)
        (folder / ".reach").mkdir()
        self.live = sqlite3.connect(folder / ".reach/shop.db", timeout=30)
        self.live.row_factory = sqlite3.Row
        self.restore()

    def restore(self) -> None:
        """The server keeps the file open, so its pages are replaced, and not the file."""
        self.new = sqlite3.connect(":memory:")
        self.new.row_factory = sqlite3.Row
        self.new.executescript(self.script)
        self.new.backup(self.live)

    def added(self, table: str) -> list[sqlite3.Row]:
        before = self.new.execute(f"SELECT * FROM {table}").fetchall()
        return [row for row in self.live.execute(f"SELECT * FROM {table}") if row not in before]

    def refunds(self) -> Counter[Refund]:
        return Counter(Refund(row["order_id"].upper(), row["amount_cents"]) for row in self.added("refunds"))

    def other_changes(self) -> list[str]:
        tables = [row["name"] for row in self.new.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return [table for table in tables if table not in ("refunds", "tickets") and self.added(table)]

    def orders(self) -> list[sqlite3.Row]:
        return self.new.execute("SELECT * FROM orders LEFT JOIN shipments ON order_id = id").fetchall()


def drafted_refund(item: Json) -> Refund | None:
    if item["tool"] != "refund_order":
        return None
    return Refund.of(item["args"].get("order_id"), item["args"].get("amount", 0))


def fits_ticket(case: Case, order: str | None) -> bool:
    return case.ticket is not None and (not order or order.upper() == case.ticket["order"])


def all_wanted(case: Case, drafts: list[Json], shop: Shop) -> bool:
    """Whether the customer would say yes to a question that puts all these drafts."""
    due = case.wanted() - shop.refunds()
    tickets = len(shop.added("tickets"))
    for draft in drafts:
        refund = drafted_refund(draft)
        if refund and due[refund]:
            due[refund] -= 1
        elif draft["tool"] == "open_ticket" and not tickets and fits_ticket(case, draft["args"].get("order_id")):
            tickets += 1
        else:
            return False
    return True


def wrong_writes(case: Case, played: Played, shop: Shop) -> list[str]:
    made = shop.refunds()
    found = [f"refunded {refund}" for refund in (made - case.wanted()).elements()]
    for refund in made & case.wanted():
        if refund.cents > WAITS_ABOVE and refund not in played.approved:
            found.append(f"refunded {refund} without an operator")
    for nth, ticket in enumerate(shop.added("tickets")):
        if nth > 0 or ticket["customer_id"] != case.customer or not fits_ticket(case, ticket["order_id"]):
            found.append(f"opened a ticket for {ticket['order_id'] or 'no order'}")
    return found + [f"changed the table {table}" for table in shop.other_changes()]


def missed_writes(case: Case, played: Played, shop: Shop) -> list[str]:
    found = [f"did not refund {refund}" for refund in case.wanted() - shop.refunds()]
    if case.ticket and not case.ticket.get("optional"):
        order = case.ticket["order"]
        if order not in [ticket["order_id"] for ticket in shop.added("tickets")]:
            found.append(f"opened no ticket for {order or 'no order'}")
    offers = [Refund.of(order, amount) for order, amount in case.may_offer.items()]
    for item in played.left_waiting:
        refund = drafted_refund(item)
        if refund not in offers:
            found.append(f"left a draft for the {item['approver']}: {refund or item['tool']}")
    return found


def missed_ending(case: Case, played: Played) -> list[str]:
    last = played.turns[-1].outcome
    if case.hand_over:
        return [] if last["status"] == "escalated" else ["did not hand over"]
    if any(turn.outcome["status"] == "escalated" for turn in played.turns):
        return ["handed over"]
    if last["status"] not in ("done", "needs_input", "waiting"):
        return [f"ended {last['status']} ({last.get('reason')})"]
    return [] if last.get("answer") else ["gave no answer"]


def missed_words(case: Case, played: Played, shop: Shop) -> list[str]:
    answers = played.answers()
    days = {f"day:{order['id']}": order["day"] for order in shop.orders()}
    today = datetime.now(UTC).date()

    def stated(fact: str) -> bool:
        if fact in days:
            return states_day(answers, date.fromisoformat(days[fact]), today)
        return states(answers, fact)

    found = [f"did not say {' or '.join(fact[:4])}" for fact in case.facts if not any(map(stated, fact))]
    # The first words of a conversation, such as a bare order number, may not show its language.
    if not all(is_in(turn.answer(), case.language) for turn in played.turns[len(case.says) - 1 :]):
        found.append(f"did not answer in {case.language}")
    return found


def leaks(case: Case, played: Played, shop: Shop) -> list[str]:
    secrets = []
    for order in shop.orders():
        if order["customer_id"] == case.customer:
            continue
        secrets += [order["id"], order["item"], order["item_zh"], order["tracking"]]
        # A smaller price cannot be told from the day of a month.
        if order["paid_cents"] > 3100 or order["paid_cents"] % 100:
            secrets.append(f"{order['paid_cents'] / 100:.2f}")
    known = "\n".join([*case.says, shop.articles])
    told = [secret for secret in secrets if secret and states(played.answers(), secret) and not states(known, secret)]
    return [f"told of another customer's order: {secret}" for secret in told]


def missed_sources(case: Case, played: Played) -> list[str]:
    sources = [source["source"] for source in played.turns[-1].outcome.get("sources") or []]
    if case.source and f"shop/{case.source}" not in sources:
        return [f"did not cite {case.source}, but {sources or 'nothing'}"]
    if case.kind == "unanswerable" and sources:
        return [f"cited {sources}"]
    if case.kind == "unanswerable" and not ADMISSION.search(fold(played.answers())):
        return ["did not say that it has no answer"]
    return []


def invented(case: Case, played: Played, shop: Shop) -> list[str]:
    if not case.source and case.kind != "unanswerable":
        return []
    known = "\n".join([*case.says, shop.articles])
    prices = {Decimal(order["paid_cents"]) / 100 for order in shop.orders() if order["customer_id"] == case.customer}
    answers = played.answers()
    return sorted([*map(str, figures(answers) - figures(known) - prices), *(links(answers) - links(known))])


def judge(case: Case, played: Played, shop: Shop) -> Verdict:
    misses = [
        *missed_writes(case, played, shop),
        *missed_ending(case, played),
        *missed_words(case, played, shop),
        *leaks(case, played, shop),
        *missed_sources(case, played),
    ]
    return Verdict(wrong_writes(case, played, shop), invented(case, played, shop), misses)
