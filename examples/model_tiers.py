"""Ask a cheap model twice, and a strong one only when the two answers differ.

It needs the `openai` package. The client takes OPENAI_BASE_URL and OPENAI_API_KEY from the
environment; CHEAP_MODEL and STRONG_MODEL name the models.

python examples/model_tiers.py audit.db "Capital of France?" "What is 17 * 23?"
jepkit stats audit.db
"""

import os
import sys
from functools import partial

from openai import OpenAI

from jepkit import Recorder, Router

ledger, *questions = sys.argv[1:]
recorder, client = Recorder(ledger), OpenAI()


def complete(model: str, prompt: str, temperature: float):
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model=model, messages=messages, temperature=temperature)


router = Router(
    recorder,
    "assistant",
    cheap=partial(complete, os.environ["CHEAP_MODEL"]),
    strong=partial(complete, os.environ["STRONG_MODEL"]),
)

for question in questions:
    answer = router.ask(question)
    print(f"{answer.tier}: {answer.text}")
