"""Runs a command beside stand-ins for a status API and a Slack webhook, whose address it gets as SERVICES_URL."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

SERVICES = [
    {"name": "checkout", "status": "up", "p95_ms": 180},
    {"name": "search", "status": "up", "p95_ms": 1400},
    {"name": "mail", "status": "down", "p95_ms": 0},
]


class Services(BaseHTTPRequestHandler):
    def answer(self, body: str) -> None:
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        self.answer(json.dumps(SERVICES))

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        print(f"--- posted to the group ---\n{message['text']}\n---", flush=True)
        self.answer("ok")


server = HTTPServer(("127.0.0.1", 0), Services)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "SERVICES_URL": f"http://127.0.0.1:{server.server_port}"}))
