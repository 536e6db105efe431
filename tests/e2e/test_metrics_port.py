"""The HTTP listener for metrics."""

import http.client
import socket
from contextlib import ExitStack

import pytest


def ask(connection, method, path):
    connection.request(method, path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_idle_and_slow_clients_delay_no_scrape(start):
    host, port = start('metrics.listen = "127.0.0.1:0"').json("health")["metrics_listen"].split(":")
    with ExitStack() as held:
        idlers = [held.enter_context(socket.create_connection((host, port))) for _ in range(50)]
        for slow in idlers[::2]:
            slow.sendall(b"GET /metr")
        connection = http.client.HTTPConnection(host, port)
        assert 'poold_pool_workers{pool="default"}' in ask(connection, "GET", "/metrics")[1]
        assert ask(connection, "GET", "/")[0] == 404
        assert ask(connection, "POST", "/metrics")[0] == 405
        idlers[0].sendall(b"ics HTTP/1.0\r\n\r\n")  # The scrape did not have to wait for its timeout.
        assert b" 200 " in idlers[0].recv(100)


def test_an_ipv6_address(start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 loopback")
    address = start('metrics.listen = "[::1]:0"').json("health")["metrics_listen"]
    assert ask(http.client.HTTPConnection(address), "GET", "/metrics")[0] == 200
