"""Runs a command beside a mail server on loopback that prints each message and delivers none."""

import email
import email.policy
import os
import socketserver
import subprocess
import sys
import threading


class Printer(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.print_message()
            self.wfile.write(b"250 ok\r\n")

    def print_message(self) -> None:
        lines = []
        while (line := self.rfile.readline()) not in (b".\r\n", b""):
            lines.append(line.removeprefix(b"."))
        message = email.message_from_bytes(b"".join(lines), policy=email.policy.default)
        print(f"To: {message['To']}\nSubject: {message['Subject']}\n\n{message.get_content()}", flush=True)


with socketserver.TCPServer(("127.0.0.1", 0), Printer) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"smtp://127.0.0.1:{server.server_address[1]}?tls=none"
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "SMTP_URL": url}))
