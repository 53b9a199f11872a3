import pytest

from coworld_author.errors import UsageError
from coworld_author.evidence.terms import Capability
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.runtimes.registry import (
    RUNTIME_CHOICES,
    RUNTIMES,
    capabilities_of,
    capabilities_of_choice,
    runtimes_to_try,
)
from tests.support.specimen import write_project


def to_try(choice, path, supplied_players=False):
    source = load_source(path)
    return runtimes_to_try(choice, source, load_settings(source.project).settings, supplied_players)


def test_every_runtime_can_be_chosen():
    assert ("auto", *RUNTIMES) == RUNTIME_CHOICES


def test_capabilities_are_known_by_name_alone():
    assert [Capability.IMAGES in capabilities_of_choice(name) for name in ("auto", "process")] == [True, False]
    assert capabilities_of("hosted") == capabilities_of("") == frozenset()


def test_auto_runs_on_this_machine_only_the_code_of_a_project_that_opted_in(tmp_path):
    project = write_project(tmp_path)
    assert to_try("auto", project) == ["docker", "process"]
    assert to_try("auto", project, supplied_players=True) == ["docker"]
    assert to_try("process", project, supplied_players=True) == ["process"]
    (project / "coworld-author.toml").unlink()
    assert to_try("auto", project) == ["docker"]
    with pytest.raises(UsageError, match="The process runtime cannot be used: the project has not opted in"):
        to_try("process", project)


def test_an_unknown_runtime_is_refused_with_the_choices(tmp_path):
    with pytest.raises(UsageError, match="no runtime named 'vm'") as refusal:
        to_try("vm", write_project(tmp_path))
    assert refusal.value.remedy == "Choose auto, docker or process."
