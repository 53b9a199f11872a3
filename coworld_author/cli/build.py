"""`coworld-author build`."""

from pathlib import Path

import click


@click.command("build")
@click.argument("path", default=".", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--version",
    metavar="VERSION",
    help="The PEP 440 version to write into the manifest. Without it, the build is a trial: 0.0.0.dev0.",
)
def command(path: Path, version: str | None) -> None:
    """Build a project's images and dist/.

    PATH is a project folder or its template. The path of the built manifest is printed on stdout.
    """
    from coworld_author.build.errors import BuildError
    from coworld_author.build.project import DEFAULT_VERSION, build_project
    from coworld_author.manifest.source import DIST, load_source

    def say(line: str) -> None:
        click.echo(line, err=True)

    source = load_source(path)
    try:
        built = build_project(source, (source.project or path) / DIST, version=version, progress=say)
    except BuildError as error:
        if error.log:
            say(click.unstyle(error.log))
        raise
    if version is None and source.manifest and source.manifest.game.version is None:
        say(f"Built as version {DEFAULT_VERSION}. Give --version for a release.")
    click.echo(built)
