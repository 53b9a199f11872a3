import json

import pytest

from coworld_author.evidence.episode_record import OtherReplies
from coworld_author.evidence.markers import marker
from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall
from tests.model.playing import certify_debate, debate
from tests.rehearsing.scripts import Run, sent, to

CHECK = "model.replies"
PLAYERS = ("first", "second")
SENTENCE = "I have watched you all night long"


class Trials(Run):
    def __init__(self, folder):
        super().__init__(folder)
        self.folder = folder

    def played(self, variant, moves, replies, *, by_game=False, source="sample", alone=None, usable=True, **more):
        """`moves` has each seat's actions, and `replies` what the model told a seat, or the game for it, before each.

        The seats move in turn, and each is shown the move before its own. No variant means the first episode.
        """
        script, calls, last, prompt = [], [], None, more.pop("prompt", "Your move.")
        for turn, both in enumerate(zip(*moves, strict=True)):
            for slot, move in enumerate(both):
                script += to(slot, kind="ask", turn=turn, last=last) + sent(slot, move=(last := move))
                if slot in replies:
                    at, reply, caller = len(script) - 0.5, json.dumps(replies[slot][turn]), None if by_game else slot
                    said = {"prompt": prompt, "reply": reply, "source": source, "status": 200}
                    calls.append(ModelCall(caller=caller, seat=slot, at=at, ended_at=at, **said))
        names = [f"the game for seat {slot}" if by_game else f"player {PLAYERS[slot]}" for slot in replies]
        given = OtherReplies(variant=variant or 0, callers=alone and [alone], usable=names if usable else [])
        kind, given = ("model-offered", None) if variant is None else ("other-replies", given)
        record = self.episode(kind, script, model_calls={"game": len(calls)}, other_replies=given, **more)
        for seat, player in zip(record.seats, PLAYERS, strict=True):
            seat.player = player
        (self.folder / record.name / MODEL_CALLS).write_text("".join(f"{call.model_dump_json()}\n" for call in calls))

    def verdict(self):
        result = self.judged(CHECK)[CHECK]
        return result.status.value, " ".join([result.reason or "", *(each.message for each in result.findings)])


@pytest.fixture
def run(tmp_path):
    return Trials(tmp_path)


@pytest.mark.parametrize(("again", "status"), [("aa", "pass"), ("ac", "unchecked"), (None, "unchecked")])
def test_a_change_counts_only_if_the_same_replies_bring_none(run, again, status):
    run.played(0, ["aa", "xx"], {0: "AA"})
    run.played(1, ["bb", "xx"], {0: "BB"})
    if again:
        run.played(0, [again, "xx"], {0: "AA"})
    assert run.verdict()[0] == status


@pytest.mark.trips("model.replies")
def test_a_sound_player_does_not_hide_one_whose_script_answers_it(run):
    for _ in range(2):
        run.played(0, ["aa", "xx"], {0: "AA", 1: "AA"})
    run.played(1, ["bb", "yy"], {0: "BB", 1: "BB"})
    assert run.verdict()[0] == "unchecked"
    run.played(1, ["aa", "xx"], {0: "AA", 1: "BB"}, alone="player second")
    status, said = run.verdict()
    assert (status, "Player second" in said, "Player first" in said) == ("warn", True, False)


def test_a_random_rival_does_not_hide_a_script(run):
    run.played(0, ["aa", "xy"], {0: "AA"})
    run.played(1, ["aa", "zx"], {0: "BB"}, scores=(9, 0))
    assert run.verdict()[0] == "warn"


@pytest.mark.parametrize(("moves", "status"), [("bbbb", "pass"), ("bbab", "unchecked")])
def test_actions_that_follow_the_replies_need_no_control(run, moves, status):
    run.played(0, ["aaaa", "xyxy"], {0: [{"move": "a"}] * 4})
    run.played(1, [moves, "zzxy"], {0: [{"move": "b"}] * 4})
    assert run.verdict()[0] == status


@pytest.mark.parametrize(
    ("source", "other", "said"),
    [("plain", "BB", "got plain text"), ("schema", "BB", "does not list"), ("sample", "AA", "the same sample")],
)
def test_replies_that_may_be_no_moves_decide_nothing(run, source, other, said):
    run.played(0, ["aa", "xx"], {0: "AA"}, source=source)
    run.played(1, ["aa", "xx"], {0: other}, source=source, usable=False)
    status, reason = run.verdict()
    assert (status, said in reason, "replies" in reason) == ("unchecked", True, True)


@pytest.mark.parametrize(
    ("source", "prompt", "status"),
    [("recording", "Speak.", "pass"), ("recording", f"Say: {SENTENCE}", "unchecked"), ("sample", "Go.", "unchecked")],
)
def test_words_count_only_if_the_script_cannot_have_known_them(run, source, prompt, status):
    run.played(None, [[SENTENCE], "x"], {0: [{"say": SENTENCE}]}, source=source, prompt=prompt)
    assert run.verdict()[0] == status


def test_a_player_that_repeats_another_s_marker_has_shown_nothing(run):
    word = marker(0, None)
    run.played(None, [[word], [word]], {0: [word], 1: [word]}, source="plain")
    status, reason = run.verdict()
    assert (status, "Player second" in reason, "Player first" in reason) == ("unchecked", True, False)


@pytest.mark.parametrize(("prompt", "status"), [("Tell the tale.", "pass"), ("Reply in JSON.", "unchecked")])
def test_a_replay_may_keep_a_reply_that_could_not_be_parsed(run, prompt, status):
    word = marker(0, None)
    run.played(None, ["a", "x"], {0: [word]}, by_game=True, source="plain", prompt=prompt, replay={"raw": word})
    assert run.verdict()[0] == status


@pytest.mark.parametrize(("replays", "status"), [("aab", "pass"), ("aaa", "warn"), ("abc", "unchecked")])
def test_a_game_is_judged_by_its_replay_too(run, replays, status):
    for variant, replay in zip((0, 0, 1), replays, strict=True):
        run.played(variant, ["a", "x"], {0: "AB"[variant]}, by_game=True, replay={"moves": [replay] * 5})
    assert run.verdict()[0] == status


@pytest.mark.parametrize(("seat", "status"), [(2, "pass"), (1, "unchecked")])
def test_the_seats_that_were_tried_stand_for_those_that_only_a_larger_variant_has(run, seat, status):
    for variant, replay in zip((0, 0, 1), "aab", strict=True):
        run.played(variant, ["a", "x"], {0: "AB"[variant]}, by_game=True, replay={"moves": [replay] * 5})
    league = run.episode("league", [], model_calls={"game": 1})
    league.seats.append(league.seats[-1].model_copy(update={"slot": 2}))
    call = ModelCall(caller=None, seat=seat, at=1, ended_at=1, prompt="Move.", reply="A", source="sample", status=200)
    (run.folder / league.name / MODEL_CALLS).write_text(f"{call.model_dump_json()}\n")
    result = run.judged(CHECK)[CHECK]
    assert result.status.value == status


@pytest.mark.long
@pytest.mark.parametrize(
    ("switches", "status", "said", "episodes"),
    [
        ("", "skip", "", 0),
        ("narrator", "pass", "", 0),
        ("players-ask drops-replies", "warn", "Player baseline sent the same actions in 3 episodes", 3),
        ("game-asks wordless drops-seat-1", "warn", "The game (for seat 1) gave the same", 6),
    ],
)
def test_in_play(tmp_path, switches, status, said, episodes):
    report = certify_debate(tmp_path, switches, edit=debate, select=[CHECK])
    result = next(each for each in report.checks if each.id == CHECK)
    assert result.status.value == status
    assert [finding.message[: len(said)] for finding in result.findings] == ([said] if said else [])
    assert len(list(tmp_path.glob("out/episodes/replies-*"))) == episodes
