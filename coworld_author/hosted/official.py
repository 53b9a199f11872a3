"""Runs the official CLI, through which everything is uploaded. No token or secret is in its arguments or variables."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.cache import cache_folder
from coworld_author.harness.environment import has_model_enabled
from coworld_author.hosted.credentials import LOG_IN
from coworld_author.hosted.transport import without_token
from coworld_author.manifest.model_settings import FLAG
from coworld_author.manifest.runnables import Player, cpu_cores
from coworld_author.manifest.text import two_ends
from coworld_author.report.publishing import without_addresses

OFFICIAL_LOG = "official.log"
RUN_AGAIN = "Run the same command again; it goes on from here."

_LAUNCHER = Path(__file__).with_name("official_launcher.py")
_GRACE_SECONDS = 30.0
_QUIET = {"COWORLD_AGENT_GUIDANCE": "0", "NO_COLOR": "1", "COLUMNS": "500"}
_EXCEPTION = re.compile(r"^[\w.]+(?:Error|Exception|Timeout|Expired)\b:? ?", re.MULTILINE)
_STATUS = re.compile(r"HTTP (\d{3})\b|\((\d{3})\)|error '(\d{3}) ")


class RefusedError(CoworldAuthorError):
    """The platform, or the official CLI's own certification, will not take the package as it is."""


@dataclass(frozen=True)
class OfficialCli:
    python: Path
    server: str
    token: str = field(repr=False)
    folder: Path
    """The release's output folder, which gets the log."""
    seconds: float

    def upload_coworld(self, manifest: Path, visibility: str, timeout_seconds: float) -> str | None:
        """Return the id. It does not wait for the platform's checks, so that the id can be recorded at once."""
        options = [f"--visibility={visibility}", f"--timeout-seconds={max(1.0, timeout_seconds)}"]
        output = self._run("upload-coworld", [*options, "--no-wait-hosted-smoke", str(manifest.absolute())])
        return _printed(r"Coworld: (cow_\S+)", output)

    def retry_certification(self, coworld_id: str) -> None:
        self._run("retry-certification", [coworld_id])

    def put_secret(self, coworld_id: str, name: str, value: bytes) -> None:
        # By id, since a name stands only for a version that is canonical already.
        self._run("secret put", ["--", coworld_id, name, str(self._private / "secret")], {"secret": value})

    def upload_policy(self, name: str, player: Player, package: Path) -> tuple[str, str] | None:
        """Return its NAME:vN and its id."""
        output = self._run("upload-policy", [f"--name={name}", *policy_arguments(player, package)])
        label, key = _printed(r"Upload complete: (.+:v\d+)", output), _printed(r"Policy version ID: (\S+)", output)
        return (label, key) if label and key else None

    def submit(self, policy: str, league_id: str) -> str | None:
        output = self._run("submit", [f"--league={league_id}", "--no-open-browser", "--", policy])
        return _printed(r"Submission: (\S+)", output)

    def await_earlier_call(self) -> None:
        """One that a killed release left may still be ending. Until it has, what the platform lists can change."""
        with self._turn():
            pass

    @property
    def _private(self) -> Path:
        # Not in the output folder, which may be published.
        return cache_folder() / "logins" / hashlib.sha256(os.fsencode(self.folder.resolve())).hexdigest()[:24]

    @contextlib.contextmanager
    def _turn(self) -> Iterator[IO[str]]:
        """The CLI inherits this lock, so it is held for as long as either of us lives."""
        self._private.parent.mkdir(mode=0o700, exist_ok=True)
        with self._private.with_suffix(".lock").open("a") as lock:
            deadline = time.monotonic() + 2 * _GRACE_SECONDS
            while not _taken(lock):
                if time.monotonic() > deadline:
                    raise CannotJudgeError("The official CLI of an earlier run has not ended yet.", RUN_AGAIN)
                time.sleep(0.1)
            shutil.rmtree(self._private, ignore_errors=True)
            try:
                yield lock
            finally:
                shutil.rmtree(self._private, ignore_errors=True)

    def _run(self, command: str, arguments: Sequence[str], secrets: Mapping[str, bytes] | None = None) -> str:
        files = {"credentials.yaml": json.dumps({"tokens": {self.server: self.token}}).encode(), **(secrets or {})}
        with self._turn() as lock, tempfile.TemporaryFile() as log:
            child = subprocess.Popen(
                [self.python, "-I", "-u", _LAUNCHER, *command.split(), f"--server={self.server}", *arguments],
                cwd=self._private.parent,
                env={**os.environ, **_QUIET, "SOFTMAX_CONFIG_DIR": str(self._private)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            code = self._wait(child, json.dumps({name: data.hex() for name, data in files.items()}).encode() + b"\n")
            log.seek(0)
            said = without_token(log.read(), self.token.encode())
        for value in filter(None, (value.strip() for value in (secrets or {}).values())):
            said = said.replace(value, b"<the secret>")
        output = said.decode(errors="replace")
        with contextlib.suppress(OSError), (self.folder / OFFICIAL_LOG).open("a", encoding="utf-8") as kept:
            kept.write(f"$ coworld {command}\n{output}\n")
        if code is None:
            raise CannotJudgeError(f"`coworld {command}` did not end within {self.seconds:g} s.", RUN_AGAIN)
        if code != 0:
            raise failure_of(command, code, output)
        return output

    def _wait(self, child: subprocess.Popen[bytes], line: bytes) -> int | None:
        assert child.stdin
        try:
            with contextlib.suppress(BrokenPipeError), open(child.stdin.fileno(), "wb", closefd=False) as stream:
                stream.write(line)
            return child.wait(self.seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            child.stdin.close()
            try:
                child.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()


def _taken(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _printed(line: str, output: str) -> str | None:
    found = re.findall(rf"^{line}\s*$", output, re.MULTILINE)
    return str(found[-1]) if found else None


def failure_of(command: str, code: int, output: str) -> CoworldAuthorError:
    """Most failures are a traceback. Its exit codes are not ours: 2 is the author's fault, and 3 can be retried."""
    raised = list(_EXCEPTION.finditer(output))
    last = output[raised[-1].start() :] if raised else "\n".join(output.strip().splitlines()[-4:])
    message = f"`coworld {command}` failed: {two_ends(without_addresses(' '.join(last.split())), 600).rstrip('.')}."
    more = f"All that it printed is in {OFFICIAL_LOG}."
    answer = _STATUS.search(last) if "HTTPStatusError" in last else None
    status = int(answer[answer.lastindex or 0]) if answer else None
    if status == 401:
        return CannotJudgeError(message, LOG_IN)
    if status == 403 and command == "upload-coworld":
        return RefusedError(message, "A name belongs to its first uploader: sign in as them, or rename the game.")
    if status in (400, 403, 404, 409, 413, 422) or code == 2:
        return RefusedError(message, more)
    if "in certify_coworld" in output and not re.search(r"docker daemon|KeyboardInterrupt", last, re.IGNORECASE):
        return RefusedError(message, f"That is its own local certification, so nothing was uploaded. {more}")
    return CannotJudgeError(message, f"{more} {RUN_AGAIN}")


def policy_arguments(player: Player, package: Path) -> list[str]:
    """A policy that starts as the bundled player does. A manifest's `env` is public, so it may stand in arguments."""
    if player.file is not None:
        return [f"--file={(package / player.file).absolute()}"]
    options: dict[str, object] = {}
    if resources := player.resources:
        requests, limit = resources.requests, resources.limits and resources.limits.cpu
        options |= {"cpu": requests.cpu, "memory": requests.memory, "instance-type": requests.instance_type}
        # The platform refuses a policy whose limit is under one core.
        with contextlib.suppress(ValueError):
            options["cpu-limit"] = limit if limit and cpu_cores(limit) >= 1 else None
    if startup := player.startup:
        options |= {"startup-port": startup.port, "startup-path": startup.path}
        options["startup-timeout"] = startup.timeout_seconds
    env = dict(player.env)
    flags = ["--gpu"] if resources and resources.requests.gpu else []
    if has_model_enabled(env):
        del env[FLAG]
        flags.append("--use-llm")
        options["llm-model"] = env.pop("COWORLD_LLM_MODEL", None)
    flags += [f"--{name}={value}" for name, value in options.items() if value is not None]
    flags += [f"--secret-env={name}={value}" for name, value in env.items()]
    return [*flags, *(f"--run={part}" for part in player.run), "--", str(player.image)]
