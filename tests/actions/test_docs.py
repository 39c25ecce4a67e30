import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.anyio


def example(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


async def test_the_http_example_works(echo, registry_of, run, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", "sk_test_1")
    config = example("actions.md", "toml").replace("https://api.stripe.com", echo.url)
    outcome = await run(await registry_of(config), "stripe.refund", charge="ch_1", cents=5)
    assert outcome.reference == "re_1"
    assert echo.requests[0].body == b"charge=ch_1&amount=5&metadata%5Binterlock_id%5D=DEC-1"


async def test_the_python_example_works(registry_of, run):
    registry = await registry_of(source=example("python-actions.md", "python"))
    outcome = await run(registry, "credit.grant", account="a", amount=5)
    assert json.loads(outcome.result.data) == {"account": "a", "credited": "5", "request": "DEC-1"}
    assert (await run(registry, "credit.grant", account="closed-a", amount=5)).status == "failed"
