import httpx2
import pytest
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from routedeck.bridges.api.pricing import Prices


def cost(url, served):
    usage = RequestUsage(input_tokens=3000, cache_read_tokens=2000, output_tokens=100)
    response = ModelResponse([], usage=usage, model_name=served, finish_reason="stop")
    return Prices(httpx2.URL(url), "an-alias").spent(response).usage.cost_usd


def test_a_vendors_address_prices_the_served_model():
    # Dollars for a million tokens of input, cached input and output.
    gpt_4o = (1000 * 2.5 + 2000 * 1.25 + 100 * 10) / 1e6
    sonnet = (1000 * 3 + 2000 * 0.3 + 100 * 15) / 1e6
    assert cost("https://api.openai.com/v1", "gpt-4o-2024-08-06") == pytest.approx(gpt_4o)
    assert cost("https://api.anthropic.com", "claude-sonnet-4-5") == pytest.approx(sonnet)


@pytest.mark.parametrize(
    ("url", "served"),
    [
        ("https://api.openai.com/v1", "a-model-of-next-year"),
        ("https://api.openai.com.example.org/v1", "gpt-4o"),
        ("https://api.openai.com@example.org/v1", "gpt-4o"),
        ("https://example.org/api.openai.com/v1", "gpt-4o"),
        ("http://127.0.0.1:8080/v1", "gpt-4o"),
    ],
)
def test_anything_else_is_unpriced(url, served):
    assert cost(url, served) is None
