"""Our stream parser against the websockets library's serialiser."""

from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from coworld_author.evidence.recorders import FRAME_BYTES
from coworld_author.harness.wire import WireParser

payloads = st.binary(max_size=300) | st.integers(0, 70_000).map(lambda size: b"ab" * size)
messages = st.lists(
    st.tuples(st.sampled_from([Opcode.TEXT, Opcode.BINARY]), st.lists(payloads, min_size=1, max_size=3))
)


def stream_of(sent, *, mask, compress):
    extensions = [PerMessageDeflate(False, False, 15, 15)] if compress else []
    frames = []
    for opcode, parts in sent:
        for number, part in enumerate(parts):
            frames.append(Frame(Opcode.CONT if number else opcode, part, fin=number == len(parts) - 1))
            frames.append(Frame(Opcode.PING, b"between"))
    return b"".join(frame.serialize(mask=mask, extensions=extensions) for frame in frames)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(messages, st.booleans(), st.booleans(), st.integers(97, 5000))
def test_messages_survive_fragments_masks_compression_and_any_chunking(sent, mask, compress, step):
    stream, parser = stream_of(sent, mask=mask, compress=compress), WireParser()
    parsed = [message for at in range(0, len(stream), step) for message in parser.feed(stream[at : at + step])]
    assert [(message.opcode, message.head) for message in parsed if message.opcode != Opcode.PING] == [
        (opcode, b"".join(parts)) for opcode, parts in sent
    ]


def test_a_long_message_is_scanned_whole_and_kept_in_part():
    scanned = []
    stream = stream_of([(Opcode.BINARY, [bytes(3 * FRAME_BYTES) + b"needle"])], mask=True, compress=True)
    parser = WireParser(lambda data: scanned.append(b"needle" in data))
    message = next(message for byte in stream for message in parser.feed(bytes([byte])))
    assert (message.size, len(message.head), any(scanned)) == (3 * FRAME_BYTES + 6, FRAME_BYTES, True)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.binary(max_size=60)))
def test_bytes_that_are_no_websocket_stream_never_raise(chunks):
    parser = WireParser()
    assert all(len(message.head) <= message.size for chunk in chunks for message in parser.feed(chunk))
