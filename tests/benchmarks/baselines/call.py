"""One streamed turn from a new process, with the provider's own SDK."""

import sys

from openai import OpenAI

messages = [{"role": "user", "content": "Go on."}]
client = OpenAI(base_url=sys.argv[1], api_key="dummy")
for chunk in client.chat.completions.create(model="api", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
