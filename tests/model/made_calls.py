"""Episodes with model calls and logs, written by hand."""

import json

from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall, caller_name
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.rehearsing.scripts import Run, turns


def answered(prompt="Your move.", **fields):
    return ModelCall(**{"path": "/v1/messages", "prompt": prompt, "status": 200, "source": "plain", **fields})


def refused(rule, prompt="Your move.", **fields):
    return answered(prompt, status=400, source=None, broke=rule, reply="No.", **fields)


class ModelRun(Run):
    def __init__(self, folder, edit=lambda document: None, **settings):
        super().__init__(folder, edit)
        self._folder, self._settings = folder, Settings.model_validate(settings)

    def played(self, kinds="model-offered ordinary", calls=(), *, script=None, logs=None, enabled=True, **observed):
        """Calls without a time are made in their order. `logs` is by slot, with None for the game."""
        counts = {caller_name(call.caller): 1 for call in calls}
        script = turns(range(12)) if script is None else script
        record = self.episode(kinds, script, **{"model_calls": counts, "closed": True, **observed})
        folder = self._folder / record.name
        timed = [call.model_copy(update={"at": call.at or 1 + order / 10}) for order, call in enumerate(calls)]
        (folder / MODEL_CALLS).write_text("".join(call.model_dump_json() + "\n" for call in timed))
        (folder / "logs").mkdir()
        for slot, log in (logs or {}).items():
            (folder / "logs" / ("game.stdout.log" if slot is None else f"policy_agent_{slot}.log")).write_text(log)
        for seat in record.seats:
            seat.model_enabled = enabled
        return record

    def judged(self, *select):
        source = source_from_bytes(json.dumps(self._manifest).encode(), "manifest.json")
        case = Case("certify", source, SettingsSource(self._settings), source, self._evidence)
        return {result.id: result for result in judge([case], Selection(select, ()))}

    def result(self, check_id):
        return self.judged(check_id)[check_id]
