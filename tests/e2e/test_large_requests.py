"""However large or many the requests, the server receives them within a bounded total of memory."""

import gzip
import os
import random
import socket
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api import Api, echo, error, listing, refusal, task_service
from harness import CAP, memory

MIB = 1 << 20
LARGEST = 64 * MIB  # With the default max_payload_bytes.
BUDGET = 2 * LARGEST
HEALTH = "/poold.v1.DaemonService/GetHealth"


def padding(size):
    """A request of exactly this size, from 2 MiB up, that holds only a field which no message has."""
    length = size - 6
    return b"\xfa\x07" + bytes([length & 127 | 128, length >> 7 & 127 | 128, length >> 14 & 127 | 128,
                                length >> 21]) + bytes(length)


class RawCall:
    """One call in bare HTTP/2, so that a test decides what is sent and when. It obeys flow control."""

    def __init__(self, daemon, method=HEALTH):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(daemon.socket))
        self.input = self.socket.makefile("rb")
        self.windows = {0: 65535, 1: 65535}
        self.headers = b""
        self.has_ended = False
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(4, 0, 0, b"")
        fields = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost",
                  "content-type": "application/grpc", "te": "trailers"}
        self._send(1, 4, 1, b"".join(bytes([0, len(key), *key.encode(), len(value), *value.encode()])
                                     for key, value in fields.items()))

    def _send(self, kind, flags, stream, payload):
        self.socket.sendall(struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload)

    def _receive(self):
        length, kind, flags, stream = struct.unpack(">IBBI", b"\0" + self.input.read(9))
        payload = self.input.read(length)
        if kind == 1:
            self.headers += payload
            self.has_ended = bool(flags & 1)
        elif kind == 3:
            self.has_ended = True
        elif kind in (4, 6) and not flags & 1:
            self._send(kind, 1, 0, payload if kind == 6 else b"")
        elif kind == 8:
            self.windows[stream] += int.from_bytes(payload, "big")

    def send(self, data, frame=16384):
        """Returns how many bytes the server let in before it ended the call."""
        sent = 0
        while sent < len(data) and not self.has_ended:
            size = min(frame, len(data) - sent, *self.windows.values())
            if size == 0:
                self._receive()
                continue
            self._send(0, 0, 1, data[sent:sent + size])
            sent += size
            self.windows = {stream: window - size for stream, window in self.windows.items()}
        return sent

    def close_request(self):
        self._send(0, 1, 1, b"")

    def outcome(self):
        """The response's headers, in which gRPC leaves the text readable."""
        while not self.has_ended:
            self._receive()
        return self.headers


def header(length, flag=0):
    return struct.pack(">BI", flag, length)


@pytest.fixture(params=["socket", "tls"])
def connect(request, start, folder):
    """Makes a new connection to a daemon whose memory is capped."""
    daemon = start("", "--listen", f"unix:{folder}/poold.sock", "--listen", "127.0.0.1:0", launcher=CAP)
    address = daemon.json("health")["listen"][1]
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials((daemon.state / "tls/server.crt").read_bytes()),
        grpc.access_token_call_credentials(daemon.ctl("token", "create", "me", "--role", "admin").out.strip()))

    def over_tls():
        return Api(grpc.secure_channel(address, credentials, [("grpc.use_local_subchannel_pool", 1)]))

    server = daemon.server_pid()
    yield (over_tls if request.param == "tls" else daemon.api), lambda: memory(server, "VmHWM")
    assert daemon.server_pid() == server


@pytest.mark.unsanitized
def test_an_oversized_request_is_refused_before_it_is_received(connect):
    api, peak = connect
    before = peak()
    code, why = refusal(lambda: api().channel.unary_unary(HEALTH)(padding(LARGEST + 1)))
    assert code == grpc.StatusCode.RESOURCE_EXHAUSTED and why.reason == error.ERROR_REASON_TOO_LARGE
    assert "limits.max_payload_bytes" in why.message
    assert peak() - before < 16 * MIB
    assert api().channel.unary_unary(HEALTH)(padding(LARGEST))


@pytest.mark.parametrize("length", [1 << 30, (1 << 32) - 1])
def test_a_gigabyte_gets_no_further_than_the_first_window(daemon, length):
    call = RawCall(daemon)
    assert call.send(header(length) + bytes(8 * MIB)) < 2 * MIB
    assert b"ERROR_REASON_TOO_LARGE" in call.outcome()


@pytest.mark.unsanitized
def test_many_large_requests_are_served_in_turn(connect):
    api, peak = connect
    before = peak()
    request = padding(16 * MIB)
    with ThreadPoolExecutor(12) as clients:
        channels = [api().channel for _ in range(12)]
        assert all(clients.map(lambda channel: all(
            call.result() for call in [channel.unary_unary(HEALTH).future(request) for _ in range(3)]), channels))
    assert peak() - before < BUDGET + 2 * LARGEST < 36 * len(request)


def test_a_stalled_sender_makes_way_and_small_requests_pass(daemon):
    stalled = [RawCall(daemon) for _ in range(2)]
    for call in stalled:
        call.send(header(LARGEST) + bytes(2 * MIB))  # More than the server lets in without a reservation.
    api = daemon.api()
    waiting = api.channel.unary_unary(HEALTH).future(padding(2 * MIB + 6))
    assert api.submit(echo(b"small"), wait_for_result=True).result == b"small"
    assert waiting.result()
    assert b"stalled" in stalled[0].outcome()


def test_streams_that_wait_for_room_hold_no_budget(start):
    daemon = start("", "--core", 1, "--queue", 0)
    daemon.ctl("pool", "pause", "default")
    api = daemon.api()
    submit = api.channel.stream_stream("/poold.v1.TaskService/SubmitTasks")
    first = task_service.SubmitTasksRequest(specs=[echo()], wait_for_room=True).SerializeToString()
    large = padding(LARGEST)
    streams = [submit(iter([first, large])) for _ in range(2)]
    daemon.await_open_calls(2)
    assert api.channel.unary_unary(HEALTH)(large)
    daemon.ctl("pool", "resume", "default")
    assert [len(list(stream)) for stream in streams] == [1, 1]


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_payloads_of_every_size_arrive_whole(daemon, compression):
    sizes = [0, 1, 500, *range(65500, 65540, 3), 131072, 3, 196608, 3 * MIB + 1, 7]
    payloads = [(bytes(range(251)) * (size // 251 + 1))[:size] for size in sizes]
    requests = [task_service.SubmitTasksRequest(specs=[echo(payload)], wait_for_result=True) for payload in payloads]
    responses = daemon.api().tasks.SubmitTasks(iter(requests), compression=compression)
    assert [result for _, result in sorted((r.id, r.result) for m in responses for r in m.results)] == payloads


@pytest.mark.unsanitized
def test_a_request_that_inflates_past_the_limit_takes_no_memory(daemon):
    before = memory(daemon.server_pid(), "VmHWM")
    deflate = zlib.compressobj(1)
    body = b"".join(deflate.compress(bytes(MIB)) for _ in range(100)) + deflate.flush()
    call = RawCall(daemon)
    call.send(header(len(body), flag=1) + body)
    assert b"ERROR_REASON_TOO_LARGE" in call.outcome()
    assert memory(daemon.server_pid(), "VmHWM") - before < 16 * MIB


@pytest.mark.parametrize("message, is_valid", [
    (header(len(body := gzip.compress(b"\xf8\x07\x01")), flag=1) + body, True),
    (header(len(body) - 9, flag=1) + body[:-9], False),
    (header(5) + header(0), False),
    (header(3, flag=2) + b"\xf8\x07\x01", False),
], ids=["compressed", "cut short", "framed twice", "unknown flag"])
def test_a_message_sent_byte_by_byte(daemon, message, is_valid):
    call = RawCall(daemon)
    call.send(message, frame=1)
    assert (b"ERROR_REASON_INVALID_REQUEST" not in call.outcome()) == is_valid


def any_message(dice):
    """A payload, and a request for it with its header. The sizes are near those at which messages are cut."""
    payload = dice.randbytes(max(dice.choice([0, 1, 1, 2, 3, 6]) * (64 << 10) + dice.randint(-40, 40), 0))
    body = task_service.SubmitTasksRequest(specs=[echo(payload)]).SerializeToString()
    compress = dice.choice([None, None, gzip.compress, zlib.compress])
    return payload, header(len(body := compress(body) if compress else body), flag=bool(compress)) + body


@pytest.mark.parametrize("seed", range(int(os.environ.get("POOLD_FRAMING_SEEDS", 2))))
def test_messages_arrive_whole_or_not_at_all_however_they_are_split_or_damaged(daemon, seed):
    dice, api, server = random.Random(seed), daemon.api(), daemon.server_pid()
    for _ in range(15):
        payloads, messages = zip(*(any_message(dice) for _ in range(dice.randint(1, 4))))
        stream = bytearray().join(messages)
        if is_damaged := dice.random() < 0.4:
            a_header = len(b"".join(messages[:dice.randrange(len(messages))]))
            stream[a_header + dice.randrange(5)] ^= 1 << dice.randrange(8)
        call = RawCall(daemon, "/poold.v1.TaskService/SubmitTasks")
        while stream:
            size = dice.choice([1, 4, 5, 6, dice.randrange(1, 20_000), dice.randrange(1, 200_000)])
            call.send(stream[:size])
            del stream[:size]
        call.close_request()
        call.outcome()
        daemon.ctl("wait", "--all")
        results = tuple(api.tasks.GetTask(task_service.GetTaskRequest(id=made.id)).task.result for made in listing(api))
        assert results == (payloads[:len(results)] if is_damaged else payloads)
        daemon.ctl("clean", "--all")
    assert daemon.server_pid() == server
