"""Plays many episodes in one program, through the interface that `docs/balance.md` describes."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from coworld_author.harness.environment import limits_for
from coworld_author.harness.scenario import RunContext
from coworld_author.manifest.text import shortened
from coworld_author.runtimes.interface import Launch, MachineError, Program, StartError

_REQUEST, _RESULTS = "request.json", "results.jsonl"
_LOG_BYTES = 4096
_LONGEST_LINE = 2**20
_LONGEST_PROBLEM = 200


@dataclass(frozen=True)
class Answer:
    results: object = None
    problem: str | None = None
    could_not_start: bool = False


async def play_headless(
    context: RunContext, command: Sequence[str], request: Mapping[str, Any], files: Mapping[str, bytes]
) -> list[Answer]:
    """An answer for each of the request's episodes. One that ends the program does not cost the others.

    `files` are put beside the request.
    """
    answers: list[Answer] = []
    while rest := request["episodes"][len(answers) :]:
        answers += await _play(context, command, {**request, "episodes": rest}, files)
    return answers


async def _play(
    context: RunContext, command: Sequence[str], request: Mapping[str, Any], files: Mapping[str, bytes]
) -> list[Answer]:
    runnable, wanted, log = context.manifest.game.runnable, len(request["episodes"]), bytearray()
    folder = context.runtime.shared_folder("/coworld-headless")
    for name, data in {**files, _REQUEST: json.dumps(request).encode(), _RESULTS: b""}.items():
        (path := folder.host / name).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        # The program may run as any user.
        path.parent.chmod(0o777)
        path.chmod(0o666)

    def keep_the_end(chunk: bytes) -> None:
        log[:] = (log + chunk)[-_LOG_BYTES:]

    env = {name: value for name, value in runnable.env.items() if not value.startswith("secret://")}
    # Opened first, so that the program cannot put a link or a pipe in its place.
    with (folder.host / _RESULTS).open("rb") as results:
        try:
            launch = Launch(
                "headless",
                runnable.image,
                [*command, str(folder.inside / _REQUEST), str(folder.inside / _RESULTS)],
                {"PYTHONHASHSEED": "0", **env},
                folder=folder,
                limits=limits_for(runnable, official=False, is_game=False),
                closed=context.closes_the_network,
            )
            program = await context.runtime.start(launch, lambda _: None, keep_the_end)
        except StartError as error:
            return [Answer(problem=f"the headless mode cannot be started ({error})", could_not_start=True)] * wanted
        try:
            has_ended = await _wait(program, results, context.timeout)
            answers = _read(results, wanted)
        finally:
            await asyncio.shield(_remove(program))
    if len(answers) == wanted:
        return answers
    if not has_ended:
        return [*answers, Answer(problem=f"the headless mode gave no result within {context.timeout:g} s")]
    if lost := program.exit.result().lost:
        raise MachineError(f"The headless mode was lost: {lost}.", "Run the same command again to go on.")
    last_words = shortened(log.decode(errors="replace").strip().rpartition("\n")[2], _LONGEST_PROBLEM)
    problem = f"the headless mode exited with status {program.exit.result().code} and no result"
    return [*answers, Answer(problem=f"{problem} ({last_words})" if last_words else problem)]


async def _wait(program: Program, results: IO[bytes], patience: float) -> bool:
    """Until it ends, or has written nothing for a whole wait."""
    size = 0
    while not (await asyncio.wait([program.exit], timeout=patience))[0]:
        if size == (size := results.seek(0, 2)):
            return False
    return True


async def _remove(program: Program) -> None:
    if not program.exit.done():
        await program.kill()
    await program.remove()


def _read(results: IO[bytes], wanted: int) -> list[Answer]:
    results.seek(0)
    answers: list[Answer] = []
    while len(answers) < wanted and (line := results.readline(_LONGEST_LINE)):
        if len(line) == _LONGEST_LINE:
            return [*answers, Answer(problem="the headless mode wrote a line of more than 1 MiB")]
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            if not line.endswith(b"\n"):
                break  # It ended in the middle of this one.
            fields = None
        if isinstance(fields, dict) and isinstance(error := fields.get("error"), str):
            answers.append(Answer(problem=f"the headless mode reported {shortened(error, _LONGEST_PROBLEM)}"))
        elif isinstance(fields, dict) and isinstance(fields.get("results"), dict):
            # A game's other results may be large, and a batch has thousands.
            answers.append(Answer({key: fields["results"].get(key) for key in ("scores", "roles")}))
        else:
            answers.append(Answer(problem="the headless mode wrote a line with neither `results` nor `error`"))
    return answers
