"""The replies that no real model wrote."""

from coworld_author.evidence.model_calls import Source
from coworld_author.harness.sidecar.exchange import Reply, Request
from coworld_author.manifest.model_settings import ModelSettings


def made_up_reply(request: Request, settings: ModelSettings, variant: int) -> Reply:
    """Two episodes of one seed must get the same replies, so neither chance nor the order of calls decides one."""
    return Reply(Source.PLAIN, "I have thought about it, and I am ready.")
