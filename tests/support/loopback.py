"""A loopback HTTP server, and responses that simulate network faults."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


class LoopbackServer(ThreadingHTTPServer):
    """`pages` maps a path to a body, a function of the handler, or a list with one per request."""

    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.stopped = {}, [], Event()
        Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0], send_status(404))
        page = page.pop(0) if isinstance(page, list) else page
        with suppress(ConnectionError):
            (page if callable(page) else send_status(200, page))(self)

    def log_message(self, *_):
        pass


def send_status(status, body=b"", content_length=None):
    def respond(handler):
        handler.send_response(status)
        handler.send_header("Content-Length", str(content_length or len(body)))
        handler.end_headers()
        handler.wfile.write(body)

    return respond


truncate_body = send_status(200, b"class", content_length=10**6)


def close_connection(handler):
    handler.close_connection = True


def stall_headers(handler):
    handler.server.stopped.wait()


def stall_body(handler):
    truncate_body(handler)
    handler.server.stopped.wait()


def trickle_body(handler):
    truncate_body(handler)
    while not handler.server.stopped.wait(0.02):
        handler.wfile.write(b"0")
