"""Plays cases and saves their evidence: `python -m tests.snapshots.record [NAME]...`.

With no name, it records the cases that have no archive yet. Old archives show that old folders still open, so record
one again only when its case needs an observation that it lacks.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from coworld_author import verify_evidence
from coworld_author.evidence.folder import RUN_RECORD, Evidence, RunRecord
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Need
from coworld_author.judge.registry import all_checks
from tests.snapshots.cases import CASES
from tests.support.command_line import COMMAND
from tests.support.specimen import REPOSITORY, SPECIMEN, complaints, write_project

_NOT_EVIDENCE = ("transcript.html", "package", "dist")


def play(case, folder):
    """Certify a copy of the specimen through relative paths, and return the output folder."""
    project = shutil.copytree(SPECIMEN, folder / "specimen", ignore=shutil.ignore_patterns("__pycache__"))
    write_project(project, case.switches, hosted=case.hosted, edit=case.edit, settings=case.settings)
    for file in (project / "compose.yaml", project / "coworld-author.toml"):
        file.write_text(file.read_text().replace(str(SPECIMEN), "."))
    with (project / "Dockerfile").open("a") as dockerfile:
        dockerfile.write(case.dockerfile)

    name, *arguments = case.command.split()
    arguments += ["--runtime", "docker" if case.docker else "process", "--timeout-seconds", str(case.timeout)]
    for scenario in case.scenarios.split():
        arguments += ["--scenario", scenario]
    if case.command == "certify" and not case.browser:
        for check_id in browser_checks():
            arguments += ["--ignore", check_id]
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(
        [*COMMAND, name, "specimen", *arguments, "-o", "out"], cwd=folder, env=environment, capture_output=True
    )
    assert (folder / "out/evidence.json").exists(), done.stderr.decode()
    return folder / "out"


def browser_checks():
    """What to ignore so that no browser is opened."""
    return [check.id for check in all_checks() if Need.BROWSER in check.needs]


def pack(out, archive):
    """Save the evidence with no owner, date or path of the machine that played it."""
    places = {out.parent: "/tmp/case", sys.prefix: "/venv", REPOSITORY: "/repository"}
    files = [file for file in sorted(out.rglob("*")) if file.relative_to(out).parts[0] not in _NOT_EVIDENCE]
    files = [file for file in files if file.is_file()]
    evidence = Evidence.load(out)
    for file in files:
        for place, neutral in places.items():
            file.write_bytes(file.read_bytes().replace(os.fsencode(place), neutral.encode()))
    # The files have changed, so their digests are taken again.
    evidence.run = RunRecord.model_validate_json((out / RUN_RECORD).read_bytes())
    evidence.seal()
    write_record(out / RUN_RECORD, evidence.run)
    with tarfile.open(archive, "w:xz") as tar:
        for file in files:
            member = tarfile.TarInfo(str(file.relative_to(out)))
            member.size = file.stat().st_size
            tar.addfile(member, io.BytesIO(file.read_bytes()))


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in tar:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(tar.extractfile(member).read())
    return folder


def record(case):
    with tempfile.TemporaryDirectory() as folder:
        out = play(case, Path(folder).resolve())
        found = complaints(verify_evidence(out))
        if found != case.complaints:
            print(f"{case.name}: not saved, since its complaints are {found}", flush=True)
            return False
        pack(out, case.archive)
    print(f"{case.name}: {case.archive.stat().st_size} bytes", flush=True)
    return True


def main(names):
    by_name = {case.name: case for case in CASES}
    if unknown := set(names) - set(by_name):
        sys.exit(f"No such case: {', '.join(sorted(unknown))}")
    cases = [by_name[name] for name in names] or [case for case in CASES if not case.archive.exists()]
    with ThreadPoolExecutor(3) as pool:
        saved = list(pool.map(record, cases))
    sys.exit(0 if all(saved) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
