"""Calls a server with the official OpenAI and MCP clients, and prints what they made of it."""

import asyncio
import json
import sys

import httpx2
import openai
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

url, key = sys.argv[1:]
client = openai.OpenAI(base_url=f"{url}/v1", api_key=key)
messages = [
    {"role": "user", "content": "An earlier question"},
    {"role": "assistant", "content": "An earlier answer"},
    {"role": "user", "content": [{"type": "text", "text": "Refund A-1."}]},
]
whole = client.chat.completions.create(model="reach", messages=messages, metadata={"customer_id": "c-1"})
chunks = list(
    client.chat.completions.create(
        model="reach",
        messages=messages,
        metadata={"context": '{"customer_id": "c-3"}', "conversation": "7"},
        stream=True,
        stream_options={"include_usage": True},
    )
)
said = {
    "models": [model.id for model in client.models.list()],
    "whole": whole.choices[0].message.content,
    "streamed": "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices),
    "tokens": chunks[-1].usage.total_tokens,
}
try:
    client.with_options(api_key="wrong").models.list()
except openai.AuthenticationError as error:
    said["wrong_key"] = error.status_code


async def over_mcp():
    headers = {"Authorization": f"Bearer {key}", "Reach-Context": '{"customer_id": "c-4"}'}
    async with (
        httpx2.AsyncClient(headers=headers) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as mcp,
    ):
        said["mcp_tools"] = [tool.name for tool in (await mcp.list_tools()).tools]
        said["mcp"] = (await mcp.call_tool("ask", {"input": "Refund A-1."})).content[0].text


asyncio.run(over_mcp())
print(json.dumps(said))
