"""A JSON server on a loopback port, for the fakes that stand behind real SDKs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


def failure(status, message="refused"):
    return Reply({"error": {"code": status, "message": message, "status": "FAILED"}}, status)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class LoopbackServer:
    """Subclasses answer in `handle`, one request at a time. Returning `None` hangs up without a reply."""

    def handle(self, method, path, headers, data):
        raise NotImplementedError

    def __enter__(self):
        fake, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True  # Connections are kept.

            def answer(self):
                data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                with lock:
                    reply = fake.handle(self.command, self.path, self.headers, data)
                if reply is None:
                    self.close_connection = True
                    return
                body = json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for header in (("Content-Type", "application/json"), *reply.headers):
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
