"""The generated model player against the sidecar, called directly and through a game that hosts its players."""

import asyncio
import importlib
import json
import os
import socket
import sys
import time
from types import SimpleNamespace

import pytest

from coworld_author import new_project, run
from coworld_author.evidence.model_calls import Source
from coworld_author.harness.sidecar.exchange import Refusal, Reply
from tests.model.test_sidecar import visit

PATIENCE = 60


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk") / "ball"
    new_project(folder, kind="talk", player_runtime="game-hosted", seats=3)
    return folder


@pytest.fixture
def plumbing(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    monkeypatch.setenv("COWORLD_LLM_ENDPOINT", "")
    monkeypatch.delenv("COWORLD_LLM_MODEL", raising=False)
    names = ("interface", "model", "model_calls", "model_relay")
    yield SimpleNamespace(**{name: importlib.import_module(f"plumbing.{name}") for name in names})
    for name in [name for name in sys.modules if name.partition(".")[0] == "plumbing"]:
        del sys.modules[name]


def choose(plumbing, model, turn):
    def check(action):
        if action == 9:
            raise plumbing.interface.IllegalAction("there is no seat 9")
        return action

    return model.choose(turn, "Vote.", field="vote", check=check, fallback=lambda: "script"), turn.source


def new_turn(plumbing, number=0, seconds=PATIENCE):
    return plumbing.interface.Turn(number, deadline=time.monotonic() + seconds)


def with_sidecar(folder, answers, play):
    """What `play` returns, and the calls that it made. The last answer is repeated."""
    left, played = list(answers), []

    async def model(request):
        answer = left.pop(0) if len(left) > 1 else left[0]
        return Reply(Source.SAMPLE, answer) if isinstance(answer, str) else answer

    async def visitor(live, client):
        live.sidecar.model = model
        os.environ["COWORLD_LLM_ENDPOINT"] = str(client.base_url)
        played.append(await asyncio.to_thread(play))

    calls = visit(folder, visitor)
    return played[0], calls


READINGS = {
    "prose": ('Well {then}. I pick {"move": 2}, I think.', 2),
    "fence": ('```json\n{"move": "a } b"}\n```', "a } b"),
    "second thoughts": ('{"move": 1} No: {"move": 3} {"why": "so"}', 3),
    "raw newline": ('{"move": "a\nb"}', "a\nb"),
    "cut in the move": ('{"move": "I saw the cro', "I saw the cro"),
    "cut in an escape": ('{"move": "I saw \\', "I saw "),
    "cut before the brace": ('{"move": "I saw it"', "I saw it"),
    "cut after the move": ('{"move": 2, "why": "beca', 2),
    "cut in a later key": ('{"move": 2, "wh', 2),
}


@pytest.mark.parametrize(("reply", "move"), READINGS.values(), ids=READINGS)
def test_a_move_is_read_from_an_untidy_reply(plumbing, reply, move):
    assert plumbing.model.field_of(reply, "move") == move


@pytest.mark.parametrize("reply", ["", "2", '{"other": 2}', '{"move": 1', '{"move": NaN}', '{"a":' * 4000], ids=len)
def test_no_move_is_made_up(plumbing, reply):
    with pytest.raises(plumbing.interface.IllegalAction, match='field "move"'):
        plumbing.model.field_of(reply, "move")


MODEL, SCRIPT = (2, "model"), ("script", "model_fallback")
GOOD = '{"vote": 2}'
# The model's answers; the moves of two turns; the calls that they took; and what the second call must say.
TURNS = {
    "sound": ([GOOD], [MODEL, MODEL], 2, ""),
    "unreadable once": (["", GOOD], [MODEL, MODEL], 3, "no JSON object"),
    "illegal once": (['{"vote": 9}', GOOD], [MODEL, MODEL], 3, "there is no seat 9"),
    "always illegal": (['{"vote": 9}'], [SCRIPT, SCRIPT], 4, "there is no seat 9"),
    "a passing error": ([Refusal(503, "provider_unavailable", "No."), GOOD], [MODEL, MODEL], 3, ""),
    "a short wait": ([Refusal(429, "request_rate_limit", "No.", 0.05), GOOD], [MODEL, MODEL], 3, ""),
    "a long wait": ([Refusal(429, "request_rate_limit", "No.", 3600), GOOD], [SCRIPT, SCRIPT], 1, ""),
    "spent": ([Refusal(429, "spend_limit", "No."), GOOD], [SCRIPT, SCRIPT], 1, ""),
    "model not allowed": ([Refusal(403, "model_not_allowed", "No."), GOOD], [SCRIPT, SCRIPT], 1, ""),
    "bad request": ([Refusal(400, "invalid_request", "No."), GOOD], [SCRIPT, MODEL], 2, ""),
}


@pytest.mark.parametrize(("answers", "moves", "count", "says"), TURNS.values(), ids=TURNS)
def test_it_retries_once_if_that_can_help_and_else_plays_the_script(plumbing, tmp_path, answers, moves, count, says):
    model = plumbing.model.Model("Rules.")
    played, calls = with_sidecar(
        tmp_path, answers, lambda: [choose(plumbing, model, new_turn(plumbing, number)) for number in (0, 1)]
    )
    assert (played, len(calls)) == (moves, count)
    assert says in calls[min(1, count - 1)].prompt


def test_the_games_refusal_earns_the_one_retry(plumbing, tmp_path):
    def play():
        model, turn = plumbing.model.Model("Rules."), new_turn(plumbing)
        first = choose(plumbing, model, turn)
        turn.refused = "seat 2 has left"
        return [first, choose(plumbing, model, turn), choose(plumbing, model, turn)]

    played, calls = with_sidecar(tmp_path, [GOOD], play)
    assert played == [MODEL, MODEL, SCRIPT]
    assert ["seat 2 has left" in call.prompt for call in calls] == [False, True]


def test_without_an_endpoint_the_script_plays(plumbing, capsys):
    model = plumbing.model.Model("Rules.")
    assert [choose(plumbing, model, new_turn(plumbing, number)) for number in (0, 1)] == [SCRIPT, SCRIPT]
    assert capsys.readouterr().out.count("no model is offered") == 1


def test_a_reply_that_trickles_for_ever_does_not_outlast_the_turn(plumbing, capsys):
    async def trickle(reader, writer):
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not writer.is_closing():
            writer.write(b" ")
            await asyncio.sleep(0.01)

    async def play():
        async with await asyncio.start_server(trickle, "127.0.0.1", 0) as server:
            os.environ["COWORLD_LLM_ENDPOINT"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            model = plumbing.model.Model("Rules.")
            return await asyncio.to_thread(lambda: choose(plumbing, model, new_turn(plumbing, seconds=0.5)))

    assert asyncio.run(play()) == SCRIPT
    assert "did not answer in time" in capsys.readouterr().out


def relayed(plumbing, folder, model, *seats):
    """Gives each seat's function its end of a channel. Returns what they return, and the calls that were made."""
    played = []

    async def visitor(live, client):
        live.sidecar.model = model
        os.environ["COWORLD_LLM_ENDPOINT"] = str(client.base_url)

        async def sit(slot, play):
            ours, theirs = socket.socketpair()
            relaying = asyncio.create_task(plumbing.model_relay.relay(ours, slot))
            with theirs:
                result = await asyncio.to_thread(play, plumbing.model_calls.Channel(theirs))
            await relaying
            return result

        played.extend(await asyncio.gather(*(sit(slot, play) for slot, play in enumerate(seats))))

    return played, visit(folder, visitor)


def say(channel, words, max_tokens=50):
    return channel.call([{"role": "user", "content": words}], max_tokens, PATIENCE)


def test_the_game_calls_for_its_seats_side_by_side_and_names_each(plumbing, tmp_path):
    both_waiting = asyncio.Barrier(2)

    async def model(request):
        await both_waiting.wait()
        return Reply(Source.SAMPLE, f"for seat {request.seat}")

    played, calls = relayed(plumbing, tmp_path, model, *[lambda channel: say(channel, "Hello.").text] * 2)
    assert played == ["for seat 0", "for seat 1"]
    assert [call.caller for call in calls] == [None, None]


def test_a_seats_calls_are_bounded_in_kind_size_and_number(plumbing, tmp_path, monkeypatch):
    monkeypatch.setenv("SEAT_MODEL_CALLS", "2")

    async def model(request):
        return Reply(Source.SAMPLE, "So.")

    def eager(channel):
        return [say(channel, ["no text"]), say(channel, "Hello.", max_tokens=10**9), say(channel, "Again.")]

    [(odd, sound, extra), huge], calls = relayed(
        plumbing, tmp_path, model, eager, lambda channel: say(channel, "x" * 300_000)
    )
    assert (odd.problem, sound.text) == ("the game could not read the call", "So.")
    assert (extra.final, huge.final) == (True, True)
    assert [(call.seat, call.max_tokens) for call in calls] == [(0, 4096)]


@pytest.mark.slow
def test_a_file_players_model_moves_are_charged_to_its_seat_and_counted(project, tmp_path):
    report = run(project, ["baseline", "model", "baseline"], runtime="process", output_dir=tmp_path)
    episode = tmp_path / "episodes" / report.episodes[0].name
    results = json.loads((episode / "results.json").read_text())
    calls = [json.loads(line) for line in (episode / "model_calls.jsonl").read_text().splitlines()]
    assert {(call.get("caller"), call["seat"]) for call in calls} == {(None, 1)}
    assert results["model_moves"][0::2] == results["model_fallbacks"][0::2] == [0, 0]
    assert results["model_moves"][1] >= 3
    assert results["model_moves"][1] + results["model_fallbacks"][1] == results["moves"][1]
