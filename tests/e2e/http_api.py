"""The API over HTTP, written from the Connect protocol's specification."""

import base64
import http.client
import json
import socket
import struct
from urllib.parse import urlsplit

import pytest

from api import error
from harness import PATIENCE

CONFIG = 'http.listen = "127.0.0.1:0"\n'
END_OF_STREAM = 2


class Failure(Exception):
    def __init__(self, fields, status=200):
        super().__init__(fields)
        self.status, self.code, self.message = status, fields["code"], fields["message"]
        details = {detail["type"]: detail["value"] for detail in fields.get("details", [])}
        self.detail = error.Error.FromString(base64.b64decode(details.get("poold.v1.Error", "") + "=="))
        self.reason = error.ErrorReason.Name(self.detail.reason).removeprefix("ERROR_REASON_")


def refused(call):
    with pytest.raises(Failure) as caught:
        call()
    return caught.value


def envelope(message, flags=0):
    return struct.pack(">BI", flags, len(message)) + message


def messages_in(body):
    """Yields the bytes of each message in a file, and raises the error that ends the stream."""
    while True:
        flags, size = struct.unpack(">BI", body.read(5))
        message = body.read(size)
        if flags == END_OF_STREAM:
            assert body.read() == b""
            if failure := json.loads(message).get("error"):
                raise Failure(failure)
            return
        yield message


def path_of(method):
    return f"/{method}" if "." in method else f"/poold.v1.{method}"


class Http:
    """A request is a dict for JSON, and bytes for the binary form. Responses are in the same form."""

    def __init__(self, address, token=None):
        self.address, self.token = address, token

    @classmethod
    def of(cls, daemon, role="admin", *options, name=None):
        token = daemon.ctl("token", "create", name or role, "--role", role, *options).out.strip()
        return cls(daemon.json("health")["http_listen"], token)

    @classmethod
    def signed_in(cls, link):
        link = urlsplit(link.strip())
        answer = cls(link.netloc).call("ConsoleService/SignIn", {"code": link.fragment.removeprefix("code=")})
        return cls(link.netloc, answer["secret"])

    def open(self, verb, path, body=None, headers=None):
        """Returns the response, once its head has come. Closing it closes the connection."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request(verb, path, body, {**credentials, **(headers or {})})
        response = connection.getresponse()
        connection.sock and connection.sock.close()
        return response

    def get(self, path, headers=None):
        response = self.open("GET", path, headers=headers)
        response.data = response.read()
        response.text = response.data.decode(errors="replace")
        return response

    def post(self, method, body, content_type="application/json", headers=None):
        response = self.open("POST", path_of(method), body, {"Content-Type": content_type, **(headers or {})})
        if response.status != 200:
            assert response.headers["Content-Type"] == "application/json"
            raise Failure(json.load(response), response.status)
        assert response.headers["Content-Type"] == content_type
        return response

    def call(self, method, request=None, headers=None):
        if isinstance(request, bytes):
            return self.post(method, request, "application/proto", headers).read()
        return json.load(self.post(method, json.dumps(request or {}).encode(), headers=headers))

    def stream(self, method, request=None, headers=None):
        if isinstance(request, bytes):
            return messages_in(self.post(method, envelope(request), "application/connect+proto", headers))
        body = envelope(json.dumps(request or {}).encode())
        return map(json.loads, messages_in(self.post(method, body, "application/connect+json", headers)))

    def submit(self, spec, **options):
        return self.call("TaskService/SubmitTask", {"spec": spec, **options})["task"]

    def connect(self):
        return socket.create_connection(self.address.split(":"), PATIENCE)

    def begin(self, method, size, body=b"", content_type="application/json"):
        """A socket that has sent the head of a request, and this much of its body."""
        client = self.connect()
        client.sendall(f"POST {path_of(method)} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
                       f"Content-Type: {content_type}\r\nContent-Length: {size}\r\n\r\n".encode() + body)
        return client


def response_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response
