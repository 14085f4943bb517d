"""What a customer's message costs the server: through the web channel, and late in a long conversation.

usage: chat.py [channel|turns]...
"""

import asyncio
import base64
import contextlib
import hmac
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Iterator

import aiohttp

from harness import HERE, KEY, KEYS, environment, fetch, report, scratch, serving, standin

ROUNDS = 5
SECRET = "the-secret-of-the-benchmark-0123456789"
# The stand-in refunds the same order in every turn.
PLAIN = (HERE / "refund.toml").read_text() + "repeatable = true\n"
GUARDED = f"""{PLAIN}
caps = [{{ name = "day", most = 100, within = "24h", per = "context.customer_id" }}]
[privacy]
mask = ["email", "phone", "card"]
[channels.site]
kind = "web"
secret = "{SECRET}"
context = {{ customer_id = "sender.sub" }}
settle = "0s"
"""
MESSAGE = "Please see to it, and write to ana@example.com."
CUSTOMERS = 100
MESSAGES_EACH = 5
AT_ONCE = 50


class Server:
    def __init__(self, pid: int, url: str) -> None:
        self.pid = pid
        self.url = url

    def cpu_ms(self) -> float:
        # This is the id of the clock that counts all of a process's threads, also those that have ended.
        return 1000 * time.clock_gettime((~self.pid << 3) | 2)


@contextlib.contextmanager
def shop(topology: str) -> Iterator[Server]:
    with standin() as url, scratch() as folder:
        (folder / "agents.toml").write_text(topology + KEYS)
        with serving(folder / "agents.toml", environment(url, folder)) as (process, address):
            yield Server(process.pid, address)


def token(customer: str) -> str:
    def encoded(part: bytes) -> bytes:
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    claims = json.dumps({"sub": customer, "exp": int(time.time()) + 3600})
    signed = encoded(b'{"alg":"HS256"}') + b"." + encoded(claims.encode())
    return (signed + b"." + encoded(hmac.digest(SECRET.encode(), signed, "sha256"))).decode()


async def through_the_api(http: aiohttp.ClientSession, url: str, customer: str) -> None:
    body = {"input": MESSAGE, "conversation": customer, "context": {"customer_id": customer}, "wait": True}
    for _ in range(MESSAGES_EACH):
        async with http.post(f"{url}/v1/runs", json=body, headers={"authorization": f"Bearer {KEY}"}) as response:
            assert (await response.json())["status"] == "done"


async def through_the_channel(http: aiohttp.ClientSession, url: str, customer: str) -> None:
    """As the widget does it, with one stream for the answers."""
    headers = {"authorization": f"Bearer {token(customer)}"}
    async with http.get(f"{url}/channels/site/stream", headers=headers) as stream:
        for number in range(MESSAGES_EACH):
            body = {"text": MESSAGE, "id": str(number)}
            async with http.post(f"{url}/channels/site/messages", json=body, headers=headers) as response:
                assert response.status == 202, await response.read()
                await response.read()
            async for line in stream.content:
                if b'"from":"agent"' in line:
                    break


Talk = Callable[[aiohttp.ClientSession, str, str], Awaitable[None]]


def cpu_per_message(server: Server, talk: Talk, round_number: int) -> float:
    left = iter(range(CUSTOMERS))

    async def client(http: aiohttp.ClientSession) -> None:
        for number in left:
            await talk(http, server.url, f"c-{round_number}-{number}")

    async def clients() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            await asyncio.gather(*(client(http) for _ in range(AT_ONCE)))

    before = server.cpu_ms()
    asyncio.run(clients())
    return (server.cpu_ms() - before) / (CUSTOMERS * MESSAGES_EACH)


def channel() -> None:
    """The `refund` workload in conversations: on `/v1/runs`, and on the web channel with caps and masking."""
    api, web = [], []
    with shop(PLAIN) as plain, shop(GUARDED) as guarded:
        for number in range(ROUNDS):
            api.append(cpu_per_message(plain, through_the_api, number))
            web.append(cpu_per_message(guarded, through_the_channel, number))
        for server in (plain, guarded):
            statuses = fetch(f"{server.url}/v1/stats")["total"]["statuses"]
            assert statuses == {"done": ROUNDS * CUSTOMERS * MESSAGES_EACH}, statuses
    api_ms, web_ms = statistics.median(api), statistics.median(web)
    report(api_cpu_ms=api_ms, channel_cpu_ms=web_ms, ratio=web_ms / api_ms)


def turn(server: Server, conversation: str, worker: str = "order") -> None:
    body = {"input": MESSAGE, "worker": worker, "conversation": conversation, "context": {"customer_id": "c-1"}}
    assert fetch(f"{server.url}/v1/runs", {**body, "wait": True})["status"] == "done"


def cpu_per_turn(server: Server, conversations: list[str]) -> float:
    before = server.cpu_ms()
    for conversation in conversations:
        turn(server, conversation)
    return (server.cpu_ms() - before) / len(conversations)


def turns() -> None:
    """A turn with one read, after 20 turns and after 2,000. The second turn is a refund, and so is every nth after."""
    for refund_every in (2000, 100):
        with shop(PLAIN) as server:
            short = [[f"short-{number}-{index}" for index in range(5)] for number in range(ROUNDS)]
            for conversation, length in [("long", 2000), *((name, 20) for names in short for name in names)]:
                for number in range(length):
                    turn(server, conversation, "after_sales" if number % refund_every == 1 else "order")
            early, late = [], []
            for names in short:
                early.append(cpu_per_turn(server, names * 5))
                late.append(cpu_per_turn(server, ["long"] * 25))
        early_ms, late_ms = statistics.median(early), statistics.median(late)
        report(refunds=2000 // refund_every, after_20_ms=early_ms, after_2000_ms=late_ms, ratio=late_ms / early_ms)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (channel, turns)}
    for name in sys.argv[1:] or parts:
        parts[name]()
