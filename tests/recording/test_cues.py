"""How a scripted seat tells the frame that it waits for."""

import json

from coworld_author.analysis.noise import Mask
from coworld_author.analysis.script import Heard, Window
from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile


def frames(*types):
    mask, profile = Mask(EpisodeRecord(name="any", kinds=[])), resolve_profile(None, GameSettings())
    return [Heard(json.dumps({"type": each}).encode(), mask, profile) for each in types]


def test_waiting_for_one_topic_counts_it_as_the_recording_did_and_marks_no_other():
    types = ("ask", "ask", "state", "ask", "state")
    whole, narrow, live = Window(), Window(only="ask"), frames(*types)
    for recorded, again in zip(frames(*types), live, strict=True):
        whole.add(recorded)
        narrow.add(again)
    assert narrow.topics["ask"] == whole.topics["ask"] == 2
    assert narrow.marks[live[0].mark] == whole.marks[live[0].mark] == 2
    assert not any("mark" in vars(each) for each in live if each.topic == "state")
