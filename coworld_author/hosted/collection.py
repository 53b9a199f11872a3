"""Gathers a release's evidence, step by step, so that whatever stops it leaves a record of the steps before."""

from dataclasses import dataclass, field

from coworld_author.analysis.replays import encoding_fault
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence import episode as names
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.hosted_record import (
    ERROR_INFO,
    HOSTED_EPISODE,
    Gap,
    HostedRecord,
    RequestRecord,
    hosted_side,
    row_of,
)
from coworld_author.evidence.hosted_shapes import Credits, Identity, Release, ReplaySession, RequestDetail
from coworld_author.evidence.output import OutputFolder, write_record
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.harness.events import Events
from coworld_author.hosted import release
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.episodes import public_replay_url
from coworld_author.hosted.following import Following, PollDeadline
from coworld_author.hosted.labels import label_episodes
from coworld_author.hosted.orders import Order, RunOptions, draw_up, place, plan_text
from coworld_author.hosted.release import describe_package, fetch_images, hosted_source
from coworld_author.hosted.unjudged import nothing_to_judge, wants_episodes
from coworld_author.hosted.upload import UploadChecks, await_upload_checks
from coworld_author.manifest.model import Variant
from coworld_author.manifest.settings import Settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.profile import GameProfile, resolve_profile

_AGAIN = "Scores and files can come minutes late: run the same command again to fetch what is missing."


@dataclass
class Collection:
    output: OutputFolder
    evidence: Evidence
    hosted: HostedRecord
    settings: Settings
    needs: frozenset[str]
    events: Events
    jobs: int
    timeout_seconds: float
    wait: bool
    options: RunOptions | None
    built: ManifestSource | None
    source: ManifestSource
    """The release's manifest, once it has been read."""
    token: str = field(default="", repr=False)
    orders: list[Order] = field(default_factory=list)

    @property
    def _profile(self) -> GameProfile:
        return resolve_profile(self.source.manifest, self.settings.game)

    async def survey(self) -> str | None:
        """Read the release. Return the plan, if there are requests to pay for."""
        hosted = self.hosted
        async with Client(self.hosted.server, self.token) as client:
            await release.identify(client, hosted)
            if hosted.request_only:
                reply = await client.get(route("v2", "experience-requests", hosted.requests[0].id))
                if isinstance(detail := reply.read(RequestDetail), RequestDetail):
                    hosted.coworld_id = detail.coworld_id or ""
            if hosted.coworld_id and (manifest := await release.fetch_release(client, hosted)):
                self.source = hosted_source(manifest, hosted.coworld_id)
            if hosted.request_only:
                return None
            variant = self._main_variant()
            if self.built and Need.PACKAGE in self.needs:
                hosted.package = describe_package(self.built)
                if self.source.manifest:
                    await fetch_images(client, hosted.package, self.source.manifest)
            await self._await_upload_checks(client)
            if hosted.league_id and Need.LEAGUE in self.needs:
                hosted.league = await release.fetch_league(client, hosted.league_id)
            if self.options and wants_episodes(self.needs):
                return await self._plan(client, self.options, variant)
            return None

    def _main_variant(self) -> Variant | None:
        if self.source.manifest is None:
            return None
        variants = {variant.id: variant for variant in self.source.manifest.variants}
        self.hosted.variant = self.hosted.variant or next(iter(variants))
        if self.hosted.variant not in variants:
            raise UsageError(f"The release has no variant {self.hosted.variant!r}.", f"It has: {', '.join(variants)}.")
        return variants[self.hosted.variant]

    async def _await_upload_checks(self, client: Client) -> None:
        deadline = PollDeadline(self.timeout_seconds if self.wait else 0)
        if await await_upload_checks(client, self.hosted, self.needs, deadline, self.events.say):
            await release.fetch_release(client, self.hosted)  # It may have become canonical meanwhile.

    async def _plan(self, client: Client, options: RunOptions, variant: Variant | None) -> str | None:
        assert self.hosted.release and self.hosted.identity
        if not UploadChecks(self.hosted).passed:
            raise CannotJudgeError(
                "No episode was requested, because the upload's own checks have not passed.",
                "See hosted.smoke and hosted.certification; --ignore the one at fault to spend all the same.",
            )
        summary, who = self.hosted.release.read(Release), self.hosted.identity.read(Identity)
        if isinstance(summary, Gap) or isinstance(who, Gap) or variant is None or self.source.manifest is None:
            raise CannotJudgeError(
                "No episode was requested, because the release or your identity has a shape that is not known.",
                "Upgrade coworld-author, or use `coworld xp-request create` and pass --request.",
            )
        drawn = draw_up(options, summary, self.source.manifest, variant, self._profile, who)
        wanted = [order for order in drawn if not order.is_seeded or Kind.SEEDED in self.needs]
        self.orders = [order.as_saved(self.output.path) for order in wanted]
        if not (unpaid := [order for order in self.orders if order.request_id is None]):
            return None
        credits = (await client.get("/usage/me/credits")).read(Credits)
        return plan_text(unpaid, summary, None if isinstance(credits, Gap) else credits.status.balance_credits)

    async def gather(self) -> None:
        """Place the orders, then wait for the episodes and download them."""
        if not wants_episodes(self.needs):
            return
        deadline = PollDeadline(self.timeout_seconds if self.wait or self.orders else 0)
        async with Client(self.hosted.server, self.token) as client:
            created = {await self._place(client, order) for order in self.orders}
            following = Following(client, self.output, self.evidence, self.hosted, self.events, deadline, self.jobs)
            try:
                pending = await following.follow(created)
            finally:
                label_episodes(self.evidence, self.hosted, self.source.manifest, self._profile)
            if pending:
                raise CannotJudgeError(f"The platform has not finished {pending} of the episodes.", deadline.advice)
            if self.hosted.requests:
                self.output.keep_episodes({episode.name for episode in self.evidence.attempts})
            if not self.needs.isdisjoint((Need.BROWSER, Need.VIEWER_LINK)):
                await self._ask_for_a_viewer(client, self.hosted.coworld_id)

    async def _place(self, client: Client, order: Order) -> str:
        if order.request_id is None:
            order = await place(client, order, self.output.path)
            price = "" if order.estimated_credits is None else f", estimated at {order.estimated_credits:.3g} credits"
            self.events.say(f"Requested {order.request_id}{price}")
        assert order.request_id
        others = [request for request in self.hosted.requests if request.id != order.request_id]
        self.hosted.requests = [*others, RequestRecord(id=order.request_id, seeded=order.is_seeded, seed=order.seed)]
        return order.request_id

    async def _ask_for_a_viewer(self, client: Client, coworld_id: str) -> None:
        for episode in self.evidence.attempts:
            side, row = hosted_side(episode), row_of(episode)
            if row.replay_url and episode.size(names.REPLAY) and not encoding_fault(episode):
                body = {"coworld_id": coworld_id, "episode_id": row.episode_id, "replay_uri": row.replay_url}
                side.viewer = await client.post(route("v2", "coworlds", "replays", "session"), body)
                write_record(episode.folder / HOSTED_EPISODE, side)
                return

    def watch(self) -> None:
        """Open the hosted viewer. The page may reach its own host and the replay's."""
        for episode in self.evidence.attempts if Need.BROWSER in self.needs else ():
            reply = hosted_side(episode).viewer
            if reply and isinstance(session := reply.read(ReplaySession), ReplaySession):
                from coworld_author.browser.replays import watch_hosted_viewer

                self.events.say(f"Watching the replay of {episode.name}")
                allow = [url for url in (public_replay_url(row_of(episode).replay_url), *session.replay_urls) if url]
                executable = self.settings.browser.executable
                watch_hosted_viewer(session.viewer_url, episode.folder, allow=allow, executable=executable)

    def obstacle(self) -> str | None:
        """What running the command again could still settle, or why there was nothing to judge."""
        if obstacle := UploadChecks(self.hosted).obstacle:
            return obstacle
        league = self.hosted.league
        for reply in (league.league, league.owner_status) if league else ():
            if reply.gap and reply.gap.is_passing:
                return f"The league could not be read: {reply.gap.detail}. Try again later."
        for reply in self.hosted.package.images.values() if self.hosted.package else ():
            if reply.gap and reply.gap.is_passing:
                return f"The release's images could not be read: {reply.gap.detail}. Try again later."
        for episode in self.evidence.attempts:
            side = hosted_side(episode)
            if side.may_grow and episode.record.ending == Ending.FINISHED and not side.has_scores:
                return f"The platform has not recorded the scores of {episode.name} yet. {_AGAIN}"
            for name, gap in side.gaps.items():
                optional = name in (names.PLAYER_STATUS, ERROR_INFO) and gap.kind == "pending"
                if gap.is_passing and not optional:
                    return f"{episode.name} lacks {name}: {gap.detail}. {_AGAIN}"
        return nothing_to_judge(self.evidence, self.hosted, self.needs)
