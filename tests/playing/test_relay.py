"""The relay's filters, between a real client and a real server."""

import asyncio
import contextlib
import functools
from types import SimpleNamespace

import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed, InvalidMessage

from coworld_author.evidence.episode import read_frames, seat_frames
from coworld_author.evidence.recorders import FRAME_BYTES
from coworld_author.harness.environment import secret_watchlist
from coworld_author.harness.relay import Cut, Relay
from coworld_author.harness.supervisor import Supervisor
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from coworld_author.runtimes.interface import LOOPBACK


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 20))

    return run


@contextlib.asynccontextmanager
async def relayed(folder, *filters, compression=None):
    """Gives the seat's socket, the game's, and the relay between them."""
    accepted = asyncio.Queue()

    async def accept(socket):
        accepted.put_nowait(socket)
        await socket.wait_closed()

    runtime, profile = SimpleNamespace(harness_bind=LOOPBACK), resolve_profile(None, GameSettings())
    live = Supervisor(runtime, folder, secret_watchlist({}, []), profile)
    relay = Relay(live, 0, filters, acts_count_as_progress=True)
    await relay.open()
    async with serve(accept, LOOPBACK, 0, max_size=None) as server:
        relay.game_port = server.sockets[0].getsockname()[1]
        try:
            async with join(relay, compression) as seat:
                yield seat, await accepted.get(), relay
            live.raise_faults()
        finally:
            relay.close()
            await live.stop()


def join(relay, compression=None):
    return connect(f"ws://{LOOPBACK}:{relay.port}/player?slot=0", compression=compression, max_size=None, proxy=None)


def recorded(folder):
    return [(frame.sender, frame.data) for frame in read_frames(folder / seat_frames(0))]


async def shout(sender, message):
    return [message.with_payload(message.head.upper() + b"!") if message.head.startswith(b"loud") else message]


@in_a_loop
async def test_a_filter_sees_whole_messages_and_passes_them(tmp_path):
    seen = []

    async def note(sender, message):
        seen.append((sender, message.head))
        return [message]

    async with relayed(tmp_path, note) as (seat, game, _):
        await game.send(["your ", "turn"])
        assert await seat.recv() == "your turn"
        await (await seat.ping())
        await seat.send(b"\x00\xff")
        assert await game.recv() == b"\x00\xff"
    assert seen == recorded(tmp_path) == [("game", b"your turn"), ("seat", b"\x00\xff")]


@in_a_loop
async def test_a_held_message_keeps_its_place_and_the_other_direction_flows(tmp_path):
    holding, released = asyncio.Event(), asyncio.Event()

    async def hold(sender, message):
        if message.head == b"first":
            holding.set()
            await released.wait()
        return [message]

    async with relayed(tmp_path, hold) as (seat, game, _):
        await seat.send("first")
        await seat.send("second")
        await holding.wait()
        await game.send("news")
        assert await seat.recv() == "news"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(game.recv(), 0.05)
        released.set()
        assert [await game.recv(), await game.recv()] == ["first", "second"]


@pytest.mark.parametrize("compression", [None, "deflate"])
@in_a_loop
async def test_a_replaced_message_is_what_arrives_and_is_recorded(tmp_path, compression):
    async with relayed(tmp_path, shout, compression=compression) as (seat, game, _):
        assert ("Sec-WebSocket-Extensions" in seat.request.headers) == bool(compression)
        assert seat.protocol.extensions == game.protocol.extensions == []
        for sender, receiver in ((seat, game), (game, seat)):
            for message in ("loud", ["loud ", "pieces"], b"loud", "not loud"):
                await sender.send(message)
            assert [await receiver.recv() for _ in range(4)] == ["LOUD!", "LOUD PIECES!", b"LOUD!", "not loud"]
    delivered = [b"LOUD!", b"LOUD PIECES!", b"LOUD!", b"not loud"]
    assert recorded(tmp_path) == [(sender, data) for sender in ("seat", "game") for data in delivered]


@in_a_loop
async def test_with_no_filter_compression_stays_and_is_read(tmp_path):
    async with relayed(tmp_path, compression="deflate") as (seat, game, _):
        assert [extension.name for extension in seat.protocol.extensions] == ["permessage-deflate"]
        for _ in range(2):
            await seat.send("again and again")
            assert await game.recv() == "again and again"
    assert recorded(tmp_path) == [("seat", b"again and again")] * 2


@in_a_loop
async def test_filters_apply_in_order_and_may_swallow_or_add(tmp_path):
    async def swallow_or_add(sender, message):
        return [] if message.head == b"lost" else [message, message.with_payload(b"loud extra")]

    async with relayed(tmp_path, swallow_or_add, shout) as (seat, game, _):
        await seat.send("lost")
        await seat.send("kept")
        assert [await game.recv(), await game.recv()] == ["kept", "LOUD EXTRA!"]


@in_a_loop
async def test_a_message_too_long_to_replace_arrives_whole(tmp_path):
    long = b"loud" + bytes(2 * FRAME_BYTES)
    async with relayed(tmp_path, shout) as (seat, game, _):
        await game.send(long)
        await game.send(b"loud")
        assert [await seat.recv(), await seat.recv()] == [long, b"LOUD!"]


@pytest.mark.parametrize("by", ["seat", "game"])
@in_a_loop
async def test_a_cut_ends_both_sockets_for_good(tmp_path, by):
    async def cut(sender, message):
        if message.head == b"last":
            raise Cut
        return [message]

    async with relayed(tmp_path, cut) as (seat, game, relay):
        sender, receiver = (seat, game) if by == "seat" else (game, seat)
        await sender.send("first")
        assert await receiver.recv() == "first"
        await sender.send("last")
        for socket in (seat, game):
            with pytest.raises(ConnectionClosed) as closed:
                await socket.recv()
            assert closed.value.rcvd is None
        with pytest.raises(InvalidMessage):
            await join(relay)
    assert (relay.traffic.closed_by, recorded(tmp_path)) == ("harness", [(by, b"first")])
