import logging
import os
import socket
import struct
import time

import cherrypy
import httpx

NAME = os.environ["INSTANCE"]
SUBMIT_JOB_BG = 18
logging.basicConfig(level=logging.INFO, format="%(asctime)s | %(levelname)s | %(module)s:%(lineno)d | %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
log = logging.getLogger("player")
http = httpx.Client(timeout=httpx.Timeout(4, connect=1), transport=httpx.HTTPTransport(retries=2, limits=httpx.Limits(max_keepalive_connections=0)))
traces = []


def fetch(url):
    try:
        reply = http.get(url)
        if reply.status_code == 404:
            raise cherrypy.NotFound()
        reply.raise_for_status()
        return reply.json()
    except httpx.HTTPError as error:
        log.error("GET %s: %s: %s", url, type(error).__name__, error)
        raise cherrypy.HTTPError(502)


def count_play(track, listener):
    job = f"count_play\0\0{track},{listener}".encode()
    try:
        with socket.create_connection(("jobs.tunes.lan", 4730), 1) as gearman:
            gearman.sendall(b"\0REQ" + struct.pack(">II", SUBMIT_JOB_BG, len(job)) + job)
            gearman.recv(256)
    except OSError as error:
        log.warning("play of %s not queued at jobs.tunes.lan:4730: %s", track, error)


class Player:
    @cherrypy.expose
    def play(self, track, listener):
        if os.environ.get("TRACE_REQUESTS"):
            traces.append(b"." * 3_000_000)
        plan = fetch(f"http://cobros.tunes.lan:7300/suscripciones/{listener}")
        details = fetch(f"http://catalog.tunes.lan:8080/tracks/{track}")
        with open(f"/srv/segments/{NAME}/{time.time_ns()}.m3u8", "x") as playlist:
            playlist.write(f"#EXTM3U\n#EXTINF:{details['seconds']},{plan['kbps']}\n")
        count_play(track, listener)
        return "ok"

    @cherrypy.expose
    def login(self, listener, password):
        if password != "right":
            log.warning("bad password for listener %s", listener)
            raise cherrypy.HTTPError(401)


def served():
    status, took = str(cherrypy.response.status)[:3], time.time() - cherrypy.response.time
    log.info("%s -> %s (%.3fs)", cherrypy.request.path_info, status, took)


cherrypy.log.access_log.propagate = False
cherrypy.config.update({
    "environment": "production",
    "server.socket_port": int(os.environ["PORT"]),
    "tools.response_headers.on": True,
    "tools.response_headers.headers": [("X-Served-By", NAME)],
    "error_page.default": lambda **_: cherrypy.response.headers.update({"X-Served-By": NAME}) or "",
    "hooks.on_end_request": served,
})
log.info("player %s", os.environ["APP_VERSION"])
cherrypy.quickstart(Player())
