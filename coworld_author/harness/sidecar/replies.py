"""The replies that no real model wrote: the author's samples, or else ones made up to fit the request."""

from coworld_author.evidence.markers import marker
from coworld_author.evidence.model_calls import Route, Source
from coworld_author.harness.sidecar import prefill
from coworld_author.harness.sidecar.decisions import answers_to
from coworld_author.harness.sidecar.exchange import Reply, Request, compact, object_in
from coworld_author.harness.sidecar.instances import fits, made_for
from coworld_author.harness.sidecar.shapes import Shape, shape_of
from coworld_author.manifest.model_settings import ModelSettings, Sample


def made_up_reply(request: Request, settings: ModelSettings, variant: int) -> Reply:
    """Two episodes of one seed must get the same replies, so neither chance nor the order of calls decides one."""
    return rated_reply(request, settings, variant)[0]


def rated_reply(request: Request, settings: ModelSettings, variant: int) -> tuple[Reply, bool]:
    """The reply, and whether there is reason to think that the caller can use it."""
    shape = shape_of(request)
    for sample in settings.sample:
        if sample.is_for(request.player, request.prompt) and (reply := _from_sample(request, shape, sample, variant)):
            return reply, True
    if request.route == Route.SYSTEM_ONE:
        return Reply(Source.SCHEMA, compact(answers_to(request.body["questions"], variant, {}))), True
    return _made_up(shape, variant, f"{marker(variant, request.seat)} has thought about it, and is ready.")


def _from_sample(request: Request, shape: Shape, sample: Sample, variant: int) -> Reply | None:
    """None if no model could answer this request so."""
    text = sample.texts[variant % len(sample.replies)]
    value = object_in(text)
    if request.route == Route.SYSTEM_ONE:
        questions = request.body["questions"]
        if not value or not value.keys() & questions.keys():
            return None
        return Reply(Source.SAMPLE, compact(answers_to(questions, variant, value)))
    if sample.tool:
        return Reply(Source.SAMPLE, text, sample.tool) if sample.tool in shape.tools else None
    if value is not None and shape.tools:
        fitting = [name for name, schema in shape.tools.items() if fits(schema, value)]
        # A tool with no required input fits anything, so the one that knows most of the keys is meant.
        fitting.sort(key=lambda name: -len(value.keys() & shape.tools[name].get("properties", {})))
        is_the_answer = not shape.must_call and shape.schema is not None and fits(shape.schema, value)
        if (fitting or shape.must_call) and not is_the_answer:
            return Reply(Source.SAMPLE, text, (fitting or list(shape.tools))[0])
    if shape.must_call:
        return None
    rest = prefill.rest_of(text, shape.prefill)
    # The author may have written only what follows the prefill.
    return Reply(Source.SAMPLE, text if rest is None else rest)


def _made_up(shape: Shape, variant: int, sentence: str) -> tuple[Reply, bool]:
    if names := list(shape.tools):
        # A caller that forces tools until a certain one is called gets each in turn.
        name = names[(variant + shape.results) % len(names)]
        if made := made_for(shape.tools[name], variant, sentence):
            return Reply(Source.SCHEMA, compact(made.value), name), made.is_pinned and len(names) == 1
        if shape.must_call:
            return Reply(Source.PLAIN, "{}", name), False
    made = None if shape.schema is None else made_for(shape.schema, variant, sentence)
    if made and (rest := prefill.rest_of(compact(made.value), shape.prefill)) is not None:
        return Reply(Source.SCHEMA, rest), made.is_pinned
    if not shape.prefill and (shape.wants_json or shape.schema is not None):
        return Reply(Source.PLAIN, compact({"note": sentence})), False
    return Reply(Source.PLAIN, prefill.finished(shape.prefill, sentence)), False
