"""The workloads on LangGraph, with a SQLite checkpoint after each step.

usage: langgraph_peer.py lookup|refund BASE_URL RUNS CONCURRENCY
"""

import asyncio
import sys
from typing import Any

import aiohttp
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def ask(agent: Any, task: str, *config: Any, **options: Any) -> str:
    state = await agent.ainvoke({"messages": [("user", task)]}, *config, **options)
    return str(state["messages"][-1].content)


async def main(workload: str, url: str, runs: int, concurrency: int) -> None:
    model = ChatOpenAI(model="standin", base_url=f"{url}/v1", api_key="none")
    async with aiohttp.ClientSession() as http, AsyncSqliteSaver.from_conn_string("langgraph.db") as saver:

        async def post(route: str, **args: Any) -> str:
            async with http.post(f"{url}/{route}", json=args) as response:
                return str(await response.text())

        async def lookup(page: int) -> str:
            """Read one page of the catalogue."""
            return await post("lookup", page=page)

        async def refund(order: str) -> str:
            """Refund one order."""
            return await post("refund", order=order)

        async def order(task: str) -> str:
            """Looks orders up."""
            return await ask(looker, task)

        async def after_sales(task: str) -> str:
            """Refunds orders."""
            return await ask(refunder, task)

        if workload == "lookup":
            agent = create_agent(model, [lookup], system_prompt="Read every page, then say so.", checkpointer=saver)
        else:
            looker = create_agent(model, [lookup], system_prompt="Look the order up.")
            refunder = create_agent(model, [refund], system_prompt="Refund the order.")
            prompt = "Answer the shop's customers."
            agent = create_agent(model, [order, after_sales], system_prompt=prompt, checkpointer=saver)
        slots = asyncio.Semaphore(concurrency)

        async def run(number: int) -> str:
            config = {"configurable": {"thread_id": str(number)}, "recursion_limit": 50}
            async with slots:
                return await ask(agent, "Please see to it.", config, durability="sync")

        answers = set(await asyncio.gather(*map(run, range(runs))))
    if answers != {"Done."}:
        sys.exit(f"wrong answers: {answers}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
