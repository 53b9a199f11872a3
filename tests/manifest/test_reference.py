import json
import re
import tomllib

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from coworld_author.cli import main
from coworld_author.judge.registry import all_checks
from coworld_author.manifest.settings import load_settings
from coworld_author.reference import CHECKOUT, SCHEMAS, generated_files
from tests.manifest.judging import judged
from tests.manifest.samples import REMOVED, built, edited, everything, game_hosted, template, write


def explain(*arguments):
    return CliRunner().invoke(main, ["explain", *arguments])


def shipped(name):
    return json.loads(explain("--schema", name).stdout)


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `python -m coworld_author.reference`."


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_field_is_described_for_editors(name):
    schema = shipped(name)
    Draft202012Validator.check_schema(schema)
    parts = [schema, *schema["$defs"].values()]
    fields = [(key, field) for part in parts for key, field in part.get("properties", {}).items()]
    # pydantic leaves a field's description out when the part that it refers to has the same one.
    assert [key for key, field in fields if not field.keys() & {"description", "$ref"}] == []
    assert [part["title"] for part in parts if not part.get("description")] == []


def test_the_schemas_tell_templates_from_built_manifests():
    validators = [Draft202012Validator(shipped(name)) for name in ("manifest", "template")]

    def fits(document):
        return [validator.is_valid(document) for validator in validators]

    assert fits(everything()) == fits(game_hosted(built(), "bot.py")) == [True, False]
    assert fits(template()) == [False, True]
    for changes in ({"tags": REMOVED}, {"player.0.image": "{{A_IMAGE}}"}, {"player.0.file": "a"}, {"extra": 1}):
        assert fits(edited(built(), changes)) == [False, False]


def test_a_report_fits_its_schema():
    report = judged(edited(built(), {"game.owner": 5}))
    Draft202012Validator(shipped("report")).validate(json.loads(report.model_dump_json()))


def test_the_settings_page_has_every_key_and_its_examples_are_sound(tmp_path):
    page, schema = (CHECKOUT / "docs/settings.md").read_text(encoding="utf-8"), shipped("settings")
    assert [key for part in schema["$defs"].values() for key in part["properties"] if f"`{key}`" not in page] == []
    examples = "\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    assert load_settings(write(tmp_path, {"coworld-author.toml": examples})).problems == ()
    assert tomllib.loads(examples).keys() == schema["properties"].keys()
    Draft202012Validator(schema).validate(tomllib.loads(examples))


def test_explain_lists_every_check_or_one_family():
    assert [line.split()[0] for line in explain().stdout.splitlines()] == [check.id for check in all_checks()]
    assert {line.partition(".")[0] for line in explain("image").stdout.splitlines()} == {"image"}


def test_explain_gives_the_why_the_fix_and_the_commands():
    said = " ".join(explain("manifest.tags").stdout.split())
    assert "Why: The format makes `tags` optional" in said
    assert "Fix: Add three or more" in said
    assert "Run by: validate, certify --quick, certify, run Official step: matriculate" in said


def test_explain_guesses_at_an_unknown_check():
    result = explain("manifest.tgas")
    assert result.exit_code == 2
    assert "Did you mean manifest.tags?" in result.stderr
