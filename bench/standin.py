"""The model and the tools of every workload. It prints its port, and serves until it is killed.

usage: standin.py MODEL_DELAY_SECONDS
"""

import asyncio
import json
import random
import sys
import time
from typing import Any

Json = dict[str, Any]
ROWS = [{"sku": f"SKU-{i:04}", "name": f"Item number {i}", "qty": i} for i in range(18)]
# The calls of each step, by how a system prompt begins. After the last step the model answers.
SCRIPTS: dict[str, list[list[tuple[str, Json]]]] = {
    "Read every page": [[("lookup", {"page": page})] for page in range(1, 9)],
    "Answer the shop": [[("order", {"task": "Look A-1 up."}), ("after_sales", {"task": "Refund A-1."})]],
    "Look the order": [[("lookup", {"page": 1})]],
    "Refund the order": [[("refund", {"order": "A-1"})]],
}


def completion(request: Json) -> Json:
    prompt = json.dumps(request["messages"][0])
    steps = next((steps for start, steps in SCRIPTS.items() if start in prompt), [])
    roles = [message["role"] for message in request["messages"]]
    step = roles[len(roles) - roles[::-1].index("user") :].count("assistant")
    calls = [
        {"id": f"call_{step}_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in (steps[step] if step < len(steps) else [])
    ]
    said = {"content": None, "tool_calls": calls} if calls else {"content": "Done."}
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "standin",
        "choices": [choice],
        "usage": usage,
    }


class Standin:
    def __init__(self, delay: float) -> None:
        self.delay = delay
        # Each request's route, and the time since the reply before it: with one run at a time, the client's own.
        self.seen: list[tuple[str, float]] = []
        self.replied = 0.0

    async def answer(self, route: str, body: bytes) -> Any:
        if route == "seen":
            seen, self.seen = self.seen, []
            return seen
        self.seen.append((route, time.perf_counter() - self.replied))
        request = json.loads(body)
        if route == "completions":
            await asyncio.sleep(self.delay)
            return completion(request)
        if route == "embeddings":
            rng = random.Random(body)
            return {"data": [{"embedding": [rng.gauss() for _ in range(384)]}]}
        return {"id": f"page-{request['page']}", "rows": ROWS} if route == "lookup" else {"refunded": True}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                size = int(head.partition("content-length:")[2].partition("\r")[0] or 0)
                body = json.dumps(await self.answer(head.split()[1].split("/")[-1], await reader.readexactly(size)))
                self.replied = time.perf_counter()
                head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
                writer.write((head + body).encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def main() -> None:
    server = await asyncio.start_server(Standin(float(sys.argv[1])).serve, "127.0.0.1", 0, backlog=16384)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
