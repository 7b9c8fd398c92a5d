"""Asks the gateway at ADDRESS with TOKEN, through OpenAI's own client."""

import sys
import unittest
from typing import Any

import openai
import pydantic

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

check = unittest.TestCase()
address, token = sys.argv[1:]
client = openai.OpenAI(base_url=f"http://{address}/v1", api_key=token)


class Answer(pydantic.BaseModel):
    fruit: str


def ask(content: object) -> dict[str, Any]:
    return {"model": "tinyclaw", "messages": [{"role": "user", "content": content}]}


check.assertEqual([model.id for model in client.models.list()], ["mock/big", "mock/small", "tinyclaw"])
check.assertEqual(client.models.retrieve("mock/small").id, "mock/small")

whole = client.chat.completions.create(
    model="mock/small",
    temperature=0,
    messages=[
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": "The word is quince."},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Which word?"},
    ],
)
check.assertEqual(whole.choices[0].message.content, "quince")
check.assertEqual(whole.usage and (whole.usage.prompt_tokens, whole.usage.completion_tokens), (70, 5))

with client.chat.completions.stream(**ask("Count."), stream_options={"include_usage": True}) as stream:
    deltas = [event.delta for event in stream if event.type == "content.delta" and event.delta]
    streamed = stream.get_final_completion()
check.assertEqual("".join(deltas), "one two three")
check.assertEqual(streamed.usage and streamed.usage.total_tokens, 110)

cut = client.chat.completions.create(**ask("Go on."), max_tokens=7).choices[0]
check.assertEqual((cut.message.content, cut.finish_reason), ("cut of", "length"))

parsed = client.chat.completions.parse(**ask("Name one."), response_format=Answer)
check.assertEqual(parsed.choices[0].message.parsed, Answer(fruit="quince"))

image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
seen = client.chat.completions.create(**ask([{"type": "text", "text": "What is it?"}, image]))
check.assertEqual(seen.choices[0].message.content, "a dot")

response = client.responses.create(model="mock/big", input="Hello.", instructions="Be kind.")
check.assertEqual(response.output_text, "from responses")

with check.assertRaisesRegex(openai.BadRequestError, "no such option"):
    client.chat.completions.create(**ask("Fail."), stream=True)
with check.assertRaises(openai.NotFoundError):
    client.chat.completions.create(**ask("Hello.") | {"model": "nobody/big"})
with check.assertRaises(openai.AuthenticationError):
    client.with_options(api_key="wrong").models.list()
