"""What `verify` makes of the model from logs alone."""

import pytest

from tests.support.specimen import complaints

pytestmark = pytest.mark.usefixtures("no_sockets")


@pytest.mark.parametrize(
    ("line", "check_id", "remedy"),
    [
        ("openai.BadRequestError: Error code: 400 - streaming is not supported", "hosted.model", "Leave `stream` out"),
        ("llm error 403: model_denied", "hosted.model", "that the league allows"),
        ("llm: POST https://api.anthropic.com/v1 failed; falling back", "hosted.model", "When COWORLD_LLM_ENDPOINT"),
        ('POST http://127.0.0.1:9100/v1/responses "HTTP/1.1 404 Not Found"', "model.calls", "POST to one of"),
        ("could not resolve https://api.openai.com/v1", "model.reached", "--use-llm"),
        ("AWS_BEARER_TOKEN_BEDROCK: no credentials", "model.reached", "--use-llm"),
    ],
)
def test_a_cause_in_a_seats_log_is_reported_once_with_its_own_remedy(ordinary, verified, line, check_id, remedy):
    ordinary.episodes[0].seat_logs[1] = f"{line}\nplayed on\n".encode()
    report = verified(ordinary)
    assert complaints(report) == {check_id: "warn"}
    (finding,) = report.check(check_id).findings
    assert remedy in finding.remedy


def test_a_seats_refused_calls_explain_its_fallbacks(ordinary, verified):
    ordinary.episodes[0].log("seat 1 falls back\n" * 40)
    ordinary.episodes[0].seat_logs[1] = b"llm call failed: status=403\n"
    report = verified(ordinary)
    assert complaints(report) == {"hosted.model": "warn"}
    assert report.check("logs.timeouts").blocked_by == ["hosted.model"]
