"""The `[model]` table of the settings: how the language model is rehearsed."""

import json
import re
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from coworld_author.manifest.base import broken_rule
from coworld_author.manifest.tables import Table, Text

MODEL_SLUG = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.:-]*", re.ASCII)
FLAG = "COWORLD_LLM_ENABLED"
SLOT_HEADER = "X-Coworld-Player-Slot"
SIDECAR_VARIABLES = (
    *("COWORLD_LLM_ENDPOINT", FLAG, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    *("ANTHROPIC_AUTH_TOKEN", "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "AWS_ACCESS_KEY_ID"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
)
"""Hosted drops the author's values of these from a program that has a sidecar."""
SYSTEM_ONE_FACTOR = 4
"""System One allows this many times the calls of the chat routes."""


def is_switched_off(value: str) -> bool:
    return value.strip().lower() in ("0", "false", "no", "off")


def _slug(text: str) -> str:
    if not MODEL_SLUG.fullmatch(text):
        raise broken_rule("is not a model's slug", 'Write provider/model, such as "anthropic/claude-haiku-4.5".')
    return text


def _inside_the_project(text: str) -> str:
    path = PurePosixPath(text)
    if not path.name or path.is_absolute() or ".." in path.parts or "\0" in text:
        raise broken_rule("is not a file in the project", 'Write a relative path, such as "tests/replies.jsonl".')
    return text


Slug = Annotated[str, AfterValidator(_slug)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Table):
    """What a model costs, in US dollars for a million tokens."""

    model: Slug | None = Field(default=None, description="The model; by default, any that has no price of its own.")
    input: _Amount = Field(description="For the tokens that it reads.")
    output: _Amount = Field(description="For the tokens that it writes.")


def _sendable(reply: Any) -> Any:
    try:
        json.dumps(reply, allow_nan=False)
    except (TypeError, ValueError):
        raise broken_rule("holds a date, a time, nan or inf, which JSON lacks", "Put that value in quotes.") from None
    return reply


def _some(replies: list[Any]) -> list[Any]:
    if not replies:
        raise broken_rule("is empty", 'Give two or more that lead to different moves, such as ["left", "right"].')
    return replies


class Sample(Table):
    """Replies that the game or a player can use. The first sample that fits a call answers it."""

    when: Text | None = Field(default=None, description="Text that the prompt must hold; by default, any prompt.")
    player: Text | None = Field(default=None, description="The id of the player whose seat the call must be for.")
    tool: Text | None = Field(default=None, description="The tool to call; by default, one whose schema fits.")
    replies: Annotated[list[Annotated[Any, AfterValidator(_sendable)]], AfterValidator(_some)] = Field(
        description="Episodes get the first, and `model.replies` tries others. A string is sent as it is, and a table "
        "or any other value as JSON."
    )

    def is_for(self, player: str | None, prompt: str) -> bool:
        """Any white space matches any other, since `when` is often pasted from a page that wrapped the prompt."""
        spelt = r"\s+".join(map(re.escape, (self.when or "").split()))
        return self.player in (None, player) and re.search(spelt, prompt) is not None

    @property
    def texts(self) -> list[str]:
        return [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in self.replies]


class ModelSettings(Table):
    """The language model, and the league's limits on it."""

    name: Slug = Field(
        default="anthropic/claude-haiku-4.5", description="COWORLD_LLM_MODEL for a player whose `env` has none."
    )
    allowed: list[Slug] = Field(default=[], description="The models that the league allows; by default, any.")
    latency_seconds: _Amount = Field(default=2.0, description="How long a hosted reply is taken to need.")
    calls_per_minute: int = Field(default=30, gt=0, le=10**6, description="The limit on one seat's chat calls.")
    spend_limit_usd: _Amount | None = Field(default=None, description="The limit on one seat's spending in an episode.")
    recording: Annotated[str, AfterValidator(_inside_the_project)] = Field(
        default="coworld-author-replies.jsonl", description="The file in the project that keeps the replies of --model."
    )
    price: list[Price] = Field(default=[], description="Prices, without which no cost is given.")
    sample: list[Sample] = Field(default=[], description="Replies to give in place of made-up ones.")

    def cost(self, model: str, input_tokens: float, output_tokens: float) -> float | None:
        prices = {price.model: price for price in self.price}
        price = prices.get(model) or prices.get(None)
        return None if price is None else (price.input * input_tokens + price.output * output_tokens) / 10**6
