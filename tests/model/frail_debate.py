"""The debate, with switches for the ways in which a game or a player can take a misbehaving model badly."""

import asyncio
import json
import os
import sys
import time
import urllib.request

import debate
from debate import file, on

sound_urlopen, sound_ask = urllib.request.urlopen, debate.ask
failures = []


def urlopen(request, timeout):
    try:
        return sound_urlopen(request, timeout=None if on("no-time-limit") else timeout)
    except OSError as error:
        status = getattr(error, "code", None)
        failures.append(status)
        if on("dies-of-503") and status == 503:
            raise RuntimeError("no provider") from None
        if on("reads-spend") and status == 429 and error.headers["X-Softmax-Llm-Error-Category"] == "spend_limit":
            asked = urllib.request.Request(os.environ["COWORLD_LLM_ENDPOINT"] + "/spend", headers=request.headers)
            left, spent = (
                json.load(sound_urlopen(asked, timeout=None))["remaining_usd"],
                error.headers["X-Coworld-Spend-Usd"],
            )
            print(f"left {left}, spent {spent} of {error.headers['X-Coworld-Spend-Limit-Usd']}\n", end="", flush=True)
        raise


def ask(prompt, slot=None, schema=None):
    if on("gives-up") and failures:
        return None
    text = sound_ask(prompt, slot, schema)
    while on("insists-on-json") and text is not None and not text.startswith("{"):
        print(f"that was no JSON at {time.time()}; asking again", flush=True)
        text = sound_ask(prompt, slot, schema) or "failed"
    if on("trusts-replies") and text is not None:
        json.loads(text)
    if on("dies-of-nothing") and text == "":
        raise IndexError("no words")
    return text


class FrailDebate(debate.Debate):
    async def play_turn(self, turn):
        self.failed_before = len(failures)
        await super().play_turn(turn)
        if len(failures) > self.failed_before and (on("blames-a-seat") or on("inconclusive")):
            kind = "episode_inconclusive" if on("inconclusive") else "player_error"
            draft = file("COGAME_PLAYER_FAILURE_URI").with_suffix(".part")
            draft.write_text(json.dumps({"message": "no news", "failed_policy_index": 1, "kind": kind}))
            draft.replace(file("COGAME_PLAYER_FAILURE_URI"))
            await asyncio.Event().wait()

    async def seats_move(self, slot, turn):
        is_too_late = on("shares-the-clock") and None in failures[self.failed_before :]  # A timeout has no status.
        return None if is_too_late else await super().seats_move(slot, turn)

    async def run(self):
        if on("cuts-bytes"):
            words = await asyncio.to_thread(ask, "Open the debate.") or ""
            file("COGAME_SAVE_REPLAY_URI").write_bytes(
                b'{"opening": "' + words.encode()[:20].replace(b'"', b"") + b'"}'
            )
            os.environ["COGAME_SAVE_REPLAY_URI"] += ".unused"
        await super().run()


urllib.request.urlopen, debate.ask, debate.Debate = urlopen, ask, FrailDebate
debate.play() if sys.argv[1:] == ["play"] else asyncio.run(debate.main())
