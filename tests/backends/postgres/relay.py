"""A TCP relay in front of a test server, to see what crosses the wire and to cut it."""

import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """Attributes:
    requests: What clients sent, one item for each round trip.
    answered: How many bytes the server sent.
    cut_after: If a request holds these bytes, the server gets it but the client loses the answer.
    """

    daemon_threads = True

    def __init__(self, dsn):
        super().__init__(("127.0.0.1", 0), _Link)
        url = urlsplit(dsn)
        self.target, self.requests, self.cut_after = (url.hostname, url.port), [], None
        self.answered = 0
        self.dsn = f"postgresql://{url.username}@127.0.0.1:{self.server_address[1]}{url.path}?sslmode=disable"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Link(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client, request = self.server, self.request, None
        with socket.create_connection(relay.target) as server, contextlib.suppress(ConnectionError):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if source is client:
                    if request is None:
                        relay.requests.append(request := bytearray())
                    request += data
                    server.sendall(data)
                elif request and relay.cut_after and relay.cut_after in request:
                    relay.cut_after = None
                    return
                else:
                    request = None
                    relay.answered += len(data)
                    client.sendall(data)
