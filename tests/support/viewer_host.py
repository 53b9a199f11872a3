"""A viewer host on a thread of its own, for tests that block."""

import contextlib

from anyio.from_thread import start_blocking_portal

from coworld_author.browser.viewer_host import ViewerHost


@contextlib.contextmanager
def hosting(bundle, replay, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(ViewerHost(bundle, replay, **options)) as host,
    ):
        yield host
