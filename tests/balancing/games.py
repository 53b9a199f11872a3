"""Generated projects with small rules of their own."""

import json

from coworld_author import balance, new_project
from coworld_author.evidence.study import STUDY_ROWS


def project_in(folder, *, seats="2", turns=4, **answers):
    """The `turns` game, shortened."""
    new_project(folder, seats=seats, **answers)
    edit_manifest(folder, lambda manifest: manifest["variants"][0]["game_config"].update(turns=turns))
    return folder


def slow_project(folder):
    """Slow enough that a study of it can be stopped part of the way."""
    project = project_in(folder)
    edit(project, "game/rules.py", "        crowds =", "        __import__('time').sleep(0.001)\n        crowds =")
    return project


def undisturbed_study(made_once):
    """The output folder of a whole study of `slow_project`, played one episode at a time."""

    def play(folder):
        balance(slow_project(folder / "game"), runtime="process", output_dir=folder / "out", jobs=1)

    return made_once("undisturbed-study", play) / "out"


def edit_manifest(project, edit):
    path = project / "coworld_manifest_template.json"
    edit(manifest := json.loads(path.read_text()))
    path.write_text(json.dumps(manifest))


def edit(project, file, old, new):
    text = (project / file).read_text()
    assert old in text
    (project / file).write_text(text.replace(old, new))


def add_player(project, name, code):
    with (project / "game/baseline.py").open("a") as baseline:
        baseline.write(f"\n\n{code}\n")

    def add(manifest):
        first = manifest["player"][0]
        manifest["player"].append({**first, "id": name, "run": [*first["run"][:-1], name]})

    edit_manifest(project, add)


def rows_in(output):
    rows = [json.loads(line) for line in (output / STUDY_ROWS).read_text().splitlines()]
    return sorted(rows, key=lambda row: row["episode"])


def count_rows(output):
    return (output / STUDY_ROWS).read_bytes().count(b"\n") if (output / STUDY_ROWS).exists() else 0
