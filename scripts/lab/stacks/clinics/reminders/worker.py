import json, os, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import greenstalk, httpx, structlog

structlog.configure(processors=[
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso"),
    structlog.processors.JSONRenderer(),
])
log = structlog.get_logger()
jobs = {"sent": 0, "retried": 0}


def consume():
    queue = greenstalk.Client(("queue.internal", 11300))
    patients = httpx.Client(base_url="http://patients.internal:25030", timeout=3, headers={"connection": "close"})
    while True:
        job = queue.reserve()
        task = json.loads(job.body)
        try:
            reply = patients.get(f"/patients/{task['patient']}")
            reply.raise_for_status()
            with open(f"/srv/spool/reminders/{task['appointment']}.sms", "w") as message:
                message.write(f"To: {reply.json()['phone']}\n\nYour appointment is booked.\n")
        except (httpx.HTTPError, OSError) as error:
            log.error("reminder_failed", job=job.id, error=repr(error))
            jobs["retried"] += 1
            queue.release(job, delay=10)
        else:
            jobs["sent"] += 1
            queue.delete(job)


class Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(f"reminders_{end}_total {count}\n" for end, count in jobs.items()).encode())

    def log_message(self, *_):
        pass


log.info("worker_started", version=os.environ["APP_VERSION"])
threading.Thread(target=consume, daemon=True).start()
HTTPServer(("127.0.0.1", 25040), Metrics).serve_forever()
