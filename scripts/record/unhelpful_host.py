"""A code host that leaves the bridge's jobs unfinished. It prints its port, then each path."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Host(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        print(self.path, flush=True)
        status = {"failed": 503, "limited": 429}.get(self.path.split("/")[1])
        if status is None:
            threading.Event().wait()
        else:
            self.send_response_only(status)
            if status == 429:
                self.send_header("Retry-After", "600")
            self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
print(server.server_port, flush=True)
server.serve_forever()
