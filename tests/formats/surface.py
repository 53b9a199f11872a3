"""Everything public, as one fact a line. `python -m tests.formats.surface` prints it, to be saved at a release."""

import dataclasses
import enum
import inspect
import json
from pathlib import Path

import click
import pydantic
import yaml
from click.testing import CliRunner

import coworld_author
from coworld_author import pytest_plugin
from coworld_author.cli import main


def surface(repository):
    facts = [*command_facts(main, "coworld-author"), *check_facts(), *plugin_facts(), *action_facts(repository)]
    for name in ("report", "settings"):
        schema = json.loads(explain("--schema", name))
        facts += schema_facts(schema, name, schema["$defs"])
    for module in (coworld_author, pytest_plugin):
        for name in module.__all__:
            facts += python_facts(f"python {module.__name__}.{name}", getattr(module, name))
    return sorted(set(facts))


def explain(*arguments):
    return CliRunner().invoke(main, ["explain", *arguments], catch_exceptions=False).stdout


def command_facts(command, path, parent=None):
    yield f"command {path}"
    context = click.Context(command, parent, **command.context_settings)
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield from parameter_facts(argument, f"command {path} argument {position}")
    # Click keeps the help option of whichever context asked first, so it is made afresh.
    for option in (*command.params, click.Option(command.get_help_option_names(context), is_flag=True)):
        if isinstance(option, click.Option):
            name = f"command {path} {max(option.opts, key=len)}"
            yield from parameter_facts(option, name)
            yield f"{name} is a flag" if option.is_flag else f"{name} takes a value"
            for spelling in (*option.opts, *option.secondary_opts):
                if not name.endswith(f" {spelling}"):
                    yield f"{name} is also {spelling}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from command_facts(command.get_command(context, name), f"{path} {name}", context)


def parameter_facts(parameter, name):
    yield name
    if not parameter.required:
        yield f"{name} is optional"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{name} repeats"
    # Click's versions differ in how they say "no default", and in whether a flag's is False.
    if isinstance(parameter.default, str | int | float | Path) and parameter.default is not False:
        yield f"{name} defaults to {parameter.default}"
    for choice in getattr(parameter.type, "choices", ()):
        yield f"{name} accepts {choice}"


def check_facts():
    for check_id in (line.split()[0] for line in explain().splitlines()):
        (commands,) = (line for line in explain(check_id).splitlines() if line.startswith("Run by: "))
        for command in commands.removeprefix("Run by: ").split(", "):
            yield f"check {check_id} is run by {command}"


def schema_facts(schema, path, definitions):
    """Fields go by their path, since the names of the classes that hold them are not public."""
    if "$ref" in schema:
        yield from schema_facts(definitions[schema["$ref"].rpartition("/")[2]], path, definitions)
    if "type" in schema:
        yield f"{path} can be {schema['type']}"
    if schema.get("default") is not None:
        yield f"{path} defaults to {json.dumps(schema['default'])}"
    for value in [schema["const"]] if "const" in schema else schema.get("enum", ()):
        yield f"{path} can be {json.dumps(value)}"
    for alternative in schema.get("anyOf", ()):
        yield from schema_facts(alternative, path, definitions)
    if "items" in schema:
        yield from schema_facts(schema["items"], f"{path}[]", definitions)
    for name, field in schema.get("properties", {}).items():
        yield from schema_facts(field, f"{path}.{name}", definitions)


def python_facts(name, value):
    yield name
    if inspect.isfunction(value):
        yield from signature_facts(name, value)
    elif inspect.isclass(value):
        yield from class_facts(name, value)


def signature_facts(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        fact = f"{name}({parameter.name})"
        if parameter.name == "self":
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{fact} is at position {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{fact} can be named"
        if parameter.default is not parameter.empty:
            yield f"{fact} defaults to {parameter.default!r}"


def class_facts(name, cls):
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in (*coworld_author.__all__, "BaseModel"):
            yield f"{name} derives from {base.__name__}"
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name} is {member.value!r}" for member in cls)
        return
    if issubclass(cls, pydantic.BaseModel):
        yield from (f"{name}.{field}" for field in cls.model_fields)
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
    if issubclass(cls, coworld_author.CoworldAuthorError):
        yield f"{name} exits with {cls.exit_code}"
        yield from signature_facts(name, cls)
        yield from (f"{name}.{attribute}" for attribute in vars(cls("")))
    for owner in (base for base in cls.__mro__ if base.__module__.startswith("coworld_author")):
        for member in vars(owner):
            if not member.startswith(("_", "model_")):
                yield from python_facts(f"{name}.{member}", getattr(cls, member))


def plugin_facts():
    names = [name for name, value in vars(pytest_plugin).items() if name.startswith("coworld_") and callable(value)]
    facts = [f"pytest fixture {name}" for name in names]

    class Parser:
        def getgroup(self, _name):
            return self

        def addoption(self, name, choices=(), default=None, action="store", **_):
            facts.append(f"pytest option {name} does {action}, and defaults to {default}")
            facts.extend(f"pytest option {name} accepts {choice}" for choice in choices)

        def addini(self, name, _help, default=None, **_):
            facts.append(f"pytest setting {name} defaults to {default}")

    pytest_plugin.pytest_addoption(Parser())
    return facts


def action_facts(repository):
    action = yaml.safe_load((repository / "action.yml").read_text())
    for name, entry in action["inputs"].items():
        yield f"action input {name} defaults to {entry.get('default')!r}"
    for name in action["outputs"]:
        yield f"action output {name}"
    for hook in yaml.safe_load((repository / ".pre-commit-hooks.yaml").read_text()):
        yield f"pre-commit hook {hook['id']}"


if __name__ == "__main__":
    print("\n".join(surface(Path.cwd())))
