"""aiosmtpd with STARTTLS and with TLS, which wants a password and logs each message as a JSON line."""

import email
import email.policy
import json
import ssl
import sys
import threading

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

folder, starttls_port, tls_port = sys.argv[1:]
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain(f"{folder}/server.crt", f"{folder}/server.key")


def log(row):
    with open(f"{folder}/mail.jsonl", "a") as file:
        print(json.dumps(row, ensure_ascii=False), file=file)


class Log:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        row = [message["Message-ID"], envelope.rcpt_tos, message["Subject"], message.get_content().replace("\r", "")]
        log(row)
        return "250 OK"


def check(server, session, envelope, mechanism, login):
    return AuthResult(success=(login.login, login.password) == (b"shop", b"right-password"), handled=False)


common = {"hostname": "127.0.0.1", "authenticator": check, "auth_required": True}
Controller(Log(), port=int(starttls_port), tls_context=tls, require_starttls=True, **common).start()
Controller(Log(), port=int(tls_port), ssl_context=tls, auth_require_tls=False, **common).start()
threading.Event().wait()
