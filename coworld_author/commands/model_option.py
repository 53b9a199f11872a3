"""`--model` and the recording, for every command that plays episodes."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.errors import CannotJudgeError
from coworld_author.harness.events import Events
from coworld_author.harness.scenario import Behaviour
from coworld_author.harness.sidecar.address import Address
from coworld_author.manifest.model_settings import FLAG, SIDECAR_VARIABLES
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import printable
from coworld_author.scenarios.model import OfferModel, WithholdModel

if TYPE_CHECKING:
    from coworld_author.harness.sidecar.real_model import RealModel

_PROVIDERS = "LLM|ANTHROPIC|CLAUDE|OPENAI|OPENROUTER|BEDROCK|GEMINI|GOOGLE|MISTRAL|GROQ|XAI|DEEPSEEK|TOGETHER|OLLAMA"
_OWN_ACCESS = re.compile(rf"(^|_)({_PROVIDERS})(_\w+)?_(KEY|TOKEN|URL|BASE|HOST|ENDPOINT)$|_TOKEN_BEDROCK$")


def open_model(source: ManifestSource, settings: SettingsSource, address: Address | None) -> "RealModel | None":
    """None with neither an endpoint nor a recording. It may refuse, so call it before the output folder is cleared."""
    project = source.project or source.folder
    if project is None:
        return None
    path = project / settings.settings.model.recording
    if address is None and not os.path.lexists(path):
        return None
    from coworld_author.harness.sidecar.real_model import RealModel
    from coworld_author.harness.sidecar.recording import Recording

    name = printable(str(path))
    if address and os.path.commonpath(real := [os.path.realpath(project), os.path.realpath(path)]) != real[0]:
        raise CannotJudgeError(f"The recording of model replies, {name}, leads out of the project.", "Remove the link.")
    recording = Recording(path, name)
    if address is None:
        return RealModel(recording, None)
    from coworld_author.harness.sidecar.endpoint import Endpoint

    recording.require_writable()
    endpoint = Endpoint(address)
    run_to_the_end(endpoint.greet())
    return RealModel(recording, endpoint)


def _own_access(env: Mapping[str, str]) -> list[str]:
    """The variables that give a player a key or an endpoint of its own."""
    return [name for name in env if (name in SIDECAR_VARIABLES and name != FLAG) or _OWN_ACCESS.search(name)]


def model_for_players(address: Address | None, secret_env: Mapping[str, str] | None, events: Events) -> Behaviour:
    """Outside certification every player gets the sidecar, unless it was given a model of its own."""
    if address:
        return OfferModel()
    if not (own := _own_access(secret_env or {})):
        return OfferModel(unless=_own_access)
    events.say(f"The players keep their own {own[0]}, so they get no sidecar and their model calls are not counted")
    return WithholdModel()
