"""`coworld-author clean`."""

import click


@click.command("clean")
@click.option("--outputs", is_flag=True, help="Also delete the reports and evidence kept in the user's cache.")
def command(outputs: bool) -> None:
    """Remove what killed runs left behind.

    Containers, networks, processes and scratch folders of runs that are still going are left alone.
    """
    from coworld_author.evidence.output import delete_cached_runs
    from coworld_author.runtimes.engine import NoEngineError, connect
    from coworld_author.runtimes.leftovers import abandoned_networks, sweep

    try:
        api = connect()
    except NoEngineError as error:
        click.echo(f"{error.message} Containers were not looked for.", err=True)
        api = None
    removed = sweep(api)
    if outputs and (count := delete_cached_runs()):
        removed["output folders"] = count
    listed = ", ".join(f"{kind}: {count}" for kind, count in removed.items())
    stuck = abandoned_networks(api) if api else []
    if removed or not stuck:
        click.echo(f"Removed {listed}." if removed else "Nothing to remove.")
    for name in stuck:
        click.echo(
            f"Docker would not remove the network {name}. If `docker network inspect` shows no container on it, "
            "restart Docker and clean again.",
            err=True,
        )
