"""`coworld-author verify`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from coworld_author.cli.options import (
    ANY_PATH,
    attest_options,
    confirmation,
    finish,
    judging_options,
    output_options,
    server_option,
)
from coworld_author.defaults import DEFAULT_EPISODES, DEFAULT_JOBS, DEFAULT_WAIT_SECONDS
from coworld_author.errors import UsageError
from coworld_author.report.formats import Format

_FOR_SAVED_EVIDENCE = ("attest", "attested_by", "select", "ignore", "output_dir")


@click.command("verify")
@click.argument("target", required=False, metavar="[COW_ID|XREQ]")
@click.option("--request", "requests", multiple=True, metavar="XREQ", help="A request to judge. Repeatable.")
@click.option(
    "--seeded-request",
    "seeded_requests",
    multiple=True,
    metavar="XREQ",
    help="A request to judge that fixed its seed. Repeatable.",
)
@click.option("--run", is_flag=True, help="Create the requests. This spends credits, once.")
@click.option(
    "--policy", "policies", multiple=True, metavar="NAME:vN", help="Who plays in --run. Several fill the seats in turn."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@click.option(
    "--variant", metavar="ID", help="The variant to play with --run, and to judge by.  [default: the manifest's first]"
)
@click.option("--episodes", type=int, help=f"Episodes with no fixed seed, for --run.  [default: {DEFAULT_EPISODES}]")
@click.option("--seed", type=int, help="The seed for --run to fix, or the one that --seeded-request fixed.")
@click.option("--attempt", type=int, help="Give a new number to pay for fresh episodes.  [default: 1]")
@click.option("--wait", is_flag=True, help="Wait for pending hosted work, instead of exiting with 3.")
@click.option("--league", metavar="ID", help="Also check that this league is funded and plays the release.")
@click.option("--manifest", type=ANY_PATH, help="Also check that the release is this built manifest's package.")
@attest_options
@click.option("--evidence", type=ANY_PATH, metavar="DIR", help="Judge an earlier output folder again, offline.")
@server_option
@click.option("--jobs", "-j", default=DEFAULT_JOBS, show_default=True, help="Episodes to download side by side.")
@click.option(
    "--timeout-seconds",
    default=DEFAULT_WAIT_SECONDS,
    show_default=True,
    help="The longest wait for the platform, with --wait or --run.",
)
@judging_options
@output_options
def verify_command(
    target: str | None,
    evidence: Path | None,
    yes: bool,
    format_name: Format,
    strict: bool,
    open_report: bool | None,
    **options: Any,
) -> None:
    """Judge a hosted release from its episodes, or one Experience Request alone.

    Nothing is created or spent without --run. The token is $COWORLD_AUTHOR_TOKEN, or what `softmax login` saved.
    """
    from coworld_author.hosted.credentials import token_kept_back

    if evidence is not None:
        from coworld_author.commands.verify_saved import verify_evidence

        _refuse_online_options({"target", "yes", *options} - {*_FOR_SAVED_EVIDENCE})
        report = verify_evidence(evidence, strict=strict, **{name: options[name] for name in _FOR_SAVED_EVIDENCE})
    elif target is None:
        raise UsageError("Name a release or a request.", "Give a cow_ id, an xreq_ id, or --evidence DIR.")
    else:
        from coworld_author.cli.progress import PlainProgress
        from coworld_author.commands.verify import verify

        confirm = confirmation(yes, "Create them?")
        report = verify(target, confirm=confirm, strict=strict, progress=PlainProgress(), **options)
    with token_kept_back():  # It may start the user's browser.
        finish(report, format_name, strict, open_report)


def _refuse_online_options(names: set[str]) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names - {"server"} and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            shown = "an id" if option.name == "target" else option.opts[0]
            raise UsageError(
                f"--evidence judges what is in the folder, so {shown} cannot go with it.", "Leave one of them out."
            )
