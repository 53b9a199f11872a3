"""What the tables of the settings file share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from coworld_author.manifest.base import broken_rule


def _not_blank(text: str) -> str:
    if not text.strip():
        raise broken_rule("is blank", "Fill it in.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Texts = list[Text]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, validate_by_name=True)
