"""The pytest plugin. It is loaded into every suite, so it imports the harness only inside its fixtures."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import coworld_author
from coworld_author.runtimes.registry import RUNTIME_CHOICES

if TYPE_CHECKING:
    from coworld_author import CheckResult, Report

__all__ = ["CoworldCheck", "CoworldWarning", "PlayedEpisode"]


class CoworldWarning(UserWarning):
    """A check warned."""


@dataclass(frozen=True)
class CoworldCheck:
    """One check of the project's certification."""

    result: "CheckResult"
    report: "Report"
    strict: bool

    def require(self) -> None:
        """Give the test the check's status."""
        from coworld_author.report.ci import findings_text

        __tracebackhide__ = True
        status, reason = self.result.status, self.result.reason or ""
        if status == "fail" or (status == "warn" and self.strict):
            pytest.fail(f"{findings_text(self.result)}\n\nEvidence: {self.report.output_dir}", pytrace=False)
        elif status == "warn":
            warnings.warn(findings_text(self.result), CoworldWarning, stacklevel=2)
        elif status != "pass" and self.report.obstacle and self._stands_for_the_obstacle():
            pytest.fail(f"{status.value}: {reason}\n\nCould not judge: {self.report.obstacle}", pytrace=False)
        elif status == "unchecked" and self.strict:
            pytest.fail(f"unchecked: {reason}", pytrace=False)
        elif status == "waived":
            pytest.xfail(reason)
        elif status != "pass":
            pytest.skip(f"{status.value}: {reason}")

    def _stands_for_the_obstacle(self) -> bool:
        """Some test must fail for it: those of the unchecked checks or, with none of those, the skipped and waived."""
        return self.result.status == "unchecked" or all(check.status != "unchecked" for check in self.report.checks)


@dataclass(frozen=True)
class PlayedEpisode:
    """An episode that ended with no check failing."""

    scores: list[float]
    results: dict[str, Any]
    folder: Path
    """Its evidence: `replay`, `logs/` and `frames/`."""
    report: "Report"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("coworld-author")
    group.addoption("--coworld-runtime", choices=RUNTIME_CHOICES, default="auto", help="Where games run.")
    group.addoption("--coworld-quick", action="store_true", help="Certify only the official episode.")
    group.addoption("--coworld-strict", action="store_true", help="Fail on warnings and on anything unchecked.")
    group.addoption("--coworld-model", metavar="URL", help="Send model calls on to this endpoint, and record them.")
    group.addoption("--coworld-model-name", metavar="NAME", help="The endpoint's own name for the model.")
    parser.addini("coworld_project", "The project folder or manifest, relative to the root directory.", default=".")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "coworld_check" in metafunc.fixturenames:
        from coworld_author.judge.registry import checks_for

        checks = checks_for("quick" if metafunc.config.getoption("coworld_quick") else "certify")
        metafunc.parametrize("coworld_check", [check.id for check in checks], indirect=True)


def _project(config: pytest.Config) -> Path:
    return config.rootpath / str(config.getini("coworld_project"))


def _model_options(config: pytest.Config) -> dict[str, Any]:
    return {"model": config.getoption("coworld_model"), "model_name": config.getoption("coworld_model_name")}


@contextlib.contextmanager
def _errors_as_failures() -> Iterator[None]:
    try:
        yield
    except coworld_author.CoworldAuthorError as error:
        raise pytest.fail.Exception(f"{error.message} {error.remedy or ''}", pytrace=False) from None


@pytest.fixture(scope="session")
def coworld_report(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> "Report":
    """The project's certification, played once for the whole session."""
    import fcntl

    config, base = request.config, tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(config, "workerinput") else base) / "coworld-certification"
    with folder.with_suffix(".lock").open("w") as lock, _errors_as_failures():
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / "report.json").exists():
            return coworld_author.load_report(folder)
        report = coworld_author.certify(
            _project(config),
            quick=config.getoption("coworld_quick"),
            runtime=config.getoption("coworld_runtime"),
            select=_selected_checks(request.session),
            strict=config.getoption("coworld_strict"),
            output_dir=folder,
            **_model_options(config),
        )
    _pass_on_an_interruption(report)
    return report


def _pass_on_an_interruption(report: "Report") -> None:
    from coworld_author.evidence.terms import INTERRUPTED

    if report.obstacle == INTERRUPTED:
        raise KeyboardInterrupt


def _selected_checks(session: pytest.Session) -> list[str]:
    """Only what `-k` left is played, unless a test reads the whole report."""
    users = [item for item in session.items if "coworld_report" in getattr(item, "fixturenames", ())]
    ids = [item.callspec.params.get("coworld_check") if hasattr(item, "callspec") else None for item in users]
    return [] if None in ids else list(map(str, ids))


@pytest.fixture
def coworld_check(request: pytest.FixtureRequest, coworld_report: "Report") -> CoworldCheck:
    """Makes one test for each check; call its `require()`."""
    return CoworldCheck(coworld_report.check(request.param), coworld_report, request.config.getoption("coworld_strict"))


@pytest.fixture
def coworld_episode(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., PlayedEpisode]:
    """A function that plays one episode. It takes players, and the keywords of `coworld_author.run`."""
    numbers = itertools.count(1)

    def play(*players: str | os.PathLike[str], **options: Any) -> PlayedEpisode:
        from coworld_author.evidence.episode import Episode
        from coworld_author.evidence.folder import EPISODES

        __tracebackhide__ = True
        folder = tmp_path / f"coworld-episode-{next(numbers)}"
        options = {"runtime": request.config.getoption("coworld_runtime"), **_model_options(request.config), **options}
        with _errors_as_failures():
            report = coworld_author.run(_project(request.config), players, episodes=1, output_dir=folder, **options)
        _pass_on_an_interruption(report)
        episode = Episode(folder / EPISODES / report.episodes[-1].name) if report.episodes else None
        if report.exit_code() or not (episode and episode.scores and episode.results):
            pytest.fail(coworld_author.render(report), pytrace=False)
        return PlayedEpisode(episode.scores, episode.results.value, episode.folder, report)

    return play
