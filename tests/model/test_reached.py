"""Programs that hosted would leave scripted."""

import pytest

from coworld_author.evidence.episode_record import OutsideCall
from tests.model.made_calls import ModelRun, answered, refused
from tests.model.playing import certify_debate, debate
from tests.support.specimen import complaints

FLAG = "COWORLD_LLM_ENABLED"
ALL = ("model.reached", "contract.egress", "logs.timeouts", "manifest.reserved-env")


def game_env(**env):
    return lambda document: document["game"]["runnable"]["env"].update(env)


def player_env(**env):
    return lambda document: document["player"][0]["env"].update(env)


def unseated(description, **env):
    def edit(document):
        document["player"].append({**document["player"][0], "id": "spare", "description": description, "env": env})

    return edit


def only_finding(run):
    (finding,) = [finding for result in run.judged(*ALL).values() for finding in result.findings]
    assert run.statuses("model.reached") == "warn"
    return finding


@pytest.mark.trips("model.reached")
@pytest.mark.parametrize(("env", "says"), [({}, "lacks"), ({FLAG: "True"}, '="True"'), ({FLAG: "1"}, '="1"')])
def test_a_player_that_calls_without_the_exact_flag_is_told_once(tmp_path, env, says):
    run = ModelRun(tmp_path, player_env(**env))
    run.played(calls=[answered(caller=0), answered(caller=1)], enabled=False)
    run.played("ordinary", outside_calls=[OutsideCall(slot=0, host="openrouter.ai")], enabled=False)
    finding = only_finding(run)
    assert says in finding.message
    assert "--use-llm" in finding.remedy
    assert finding.location.pointer.startswith("/player/0/env")


def test_a_player_with_the_flag_is_sound(tmp_path):
    run = ModelRun(tmp_path, player_env(**{FLAG: "true"}))
    run.played(calls=[answered(caller=0)])
    assert run.statuses("model.reached", "manifest.reserved-env") == "pass pass"


@pytest.mark.parametrize("host", ["api.anthropic.com", "bedrock-runtime.us-west-2.amazonaws.com", "169.254.169.254:80"])
def test_a_providers_address_is_one_finding(tmp_path, host):
    run = ModelRun(tmp_path)
    log = "llm: no answer; falling back\n" + "seat 0 falls back\n" * 12
    run.played(script=[], outside_calls=[OutsideCall(host=host)], logs={None: log})
    assert host in only_finding(run).message


@pytest.mark.parametrize(
    ("call", "calls", "statuses"),
    [
        (OutsideCall(host="169.254.169.254:80"), [], "skip warn"),
        (OutsideCall(host="api.anthropic.com.example"), [], "skip warn"),
        (OutsideCall(host="openrouter.ai"), [answered()], "pass warn"),
        (OutsideCall(slot=0, host="api.openai.com", allowed=True), [], "pass pass"),
    ],
)
def test_other_outside_calls_leave_no_program_scripted(tmp_path, call, calls, statuses):
    run = ModelRun(tmp_path)
    run.played(calls=calls, outside_calls=[call])
    assert run.statuses("model.reached", "contract.egress") == statuses


@pytest.mark.parametrize(
    ("edit", "log", "says"),
    [
        (game_env(), "ANTHROPIC_API_KEY_URI is not set", "logs that it has no model"),
        (game_env(), "no LLM credentials; using scripted fallback", "logs that it has no model"),
        (game_env(USE_BEDROCK="true"), "", "has USE_BEDROCK in its `env`"),
        (game_env(ANTHROPIC_API_KEY_URI="secret://coworld/specimen/key"), "", "has ANTHROPIC_API_KEY_URI"),
        (player_env(**{FLAG: "true"}), "", "never called the one that it was given"),
        (unseated("Plays.", USE_BEDROCK="1"), "", "Player spare has USE_BEDROCK"),
        (unseated("Plays.", **{FLAG: "yes"}), "", "Player spare asks for a model"),
    ],
)
def test_a_program_that_never_calls_is_suspected_on_a_sign(tmp_path, edit, log, says):
    run = ModelRun(tmp_path, edit)
    run.played(logs={None: log})
    assert says in only_finding(run).message


@pytest.mark.parametrize(
    ("edit", "log", "status", "says"),
    [
        (game_env(USE_BEDROCK="false"), "model file missing; falling back to rules", "skip", "Nothing called"),
        (unseated("A stub, with no LLM."), "", "skip", "never seats spare"),
        (unseated("Asks Claude."), "", "unchecked", "Player spare seems to use a model"),
    ],
)
def test_nothing_is_said_of_what_was_not_seen(tmp_path, edit, log, status, says):
    run = ModelRun(tmp_path, edit)
    run.played(logs={None: log})
    result = run.result("model.reached")
    assert (result.status, says in result.reason) == (status, True)


def test_a_call_in_the_league_variant_clears_a_fixture_that_switches_the_model_off(tmp_path):
    run = ModelRun(tmp_path)
    run.played(logs={None: "llm is off; falling back"})
    run.played("league", [answered()])
    assert run.statuses("model.reached") == "pass"


def test_the_log_of_a_league_variant_that_never_ends_says_why(tmp_path):
    run = ModelRun(tmp_path)
    run.played()
    run.played("league", logs={None: "Retrying Bedrock after NoCredentialsError"}, ending="out-of-time")
    assert only_finding(run).episode == "league-1"


def test_a_player_that_was_never_given_a_sidecar_is_not_said_to_ignore_it(tmp_path):
    run = ModelRun(tmp_path, player_env(**{FLAG: "true"}))
    run.played(outside_calls=[OutsideCall(slot=0, host="openrouter.ai")], enabled=None)
    assert (run.result("model.reached").findings, run.statuses("contract.egress")) == ([], "warn")


def test_what_the_retired_variables_break_is_blamed_on_nobody(tmp_path):
    run = ModelRun(tmp_path)
    run.played()
    tried = [OutsideCall(host="openrouter.ai")]
    run.played("retired-variables", [refused("route")], ending="game-exited", outside_calls=tried)
    assert "only when Bedrock's" in only_finding(run).message
    assert run.result("model.calls").blocked_by == ["model.reached"]
    assert run.statuses("contract.finishes") == "pass"


@pytest.mark.long
def test_a_game_that_waits_for_a_retired_variable_is_caught_by_setting_it(tmp_path):
    def edit(document):
        debate(document)
        document["game"]["description"] = "An LLM reads the news."

    report = certify_debate(tmp_path, "narrator reads-bedrock", edit, select=["model.reached"])
    assert complaints(report) == {"model.reached": "warn"}
    (finding,) = report.check("model.reached").findings
    assert (finding.episode, finding.exhibits[0].text) == ("model-retired", "POST /model/claude/invoke")
