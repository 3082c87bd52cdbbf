import fcntl
import logging
import os
import signal
import threading
import time

import grpc
from flask import Flask, abort, g, request
from google.protobuf.wrappers_pb2 import Int32Value
from prometheus_client import Counter, Gauge, Histogram, start_http_server
from sqlalchemy import create_engine, text
from waitress import create_server

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)-7s [%(name)s] %(message)s")
app = Flask("orders")
engine = create_engine(
    os.environ["DATABASE_URL"], pool_size=3, max_overflow=1, pool_timeout=3, pool_recycle=30,
    connect_args={"options": "-c statement_timeout=8000"},
)
channel = grpc.insecure_channel(
    "dns:///dispatch.prod.svc.cluster.local:50051",
    [("grpc.lb_policy_name", "round_robin"), ("grpc.max_reconnect_backoff_ms", 1000)],
)
seconds = Histogram("http_request_duration_seconds", "Requests served", ["code"])
placed = Counter("orders_placed", "Orders placed")
Gauge("sqlalchemy_pool_checked_out", "Connections in use").set_function(engine.pool.checkedout)
watchers = {}


def query(statement, **values):
    with engine.begin() as connection:
        return connection.execute(text(statement), values).all()


def dispatch(method, order):
    call = channel.unary_unary(f"/dispatch.v1.Dispatch/{method}", Int32Value.SerializeToString, Int32Value.FromString)
    return {"courier": call(Int32Value(value=order), timeout=4).value}


def audit():
    with open("audit/access.jsonl", "a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        file.write(f'{{"at": {time.time()}, "path": "{request.path}"}}\n')


@app.before_request
def begin():
    g.began = time.monotonic()


@app.after_request
def end(response):
    took = time.monotonic() - g.began
    seconds.labels(response.status_code).observe(took)
    logging.getLogger("access").info("%s %s %d %.0fms", request.method, request.path, response.status_code, took * 1000)
    return response


@app.errorhandler(grpc.RpcError)
def dispatch_failed(error):
    app.logger.error("dispatch call failed on %s: %s: %s", request.path, error.code(), error.details())
    return {"error": "try again"}, 503


@app.get("/restaurants/<int:id>")
def restaurant(id):
    [row] = query("SELECT name, rating FROM restaurants WHERE id = :id", id=id) or abort(404)
    return {"name": row.name, "rating": row.rating}


@app.post("/orders")
def place():
    audit()
    [row] = query("INSERT INTO orders (customer, restaurant) VALUES (:customer, :restaurant) RETURNING id", **request.json)
    courier = dispatch("Assign", row.id)
    placed.inc()
    return {"id": row.id, **courier}, 201


@app.get("/orders/<int:id>")
def track(id):
    audit()
    query("SELECT id FROM orders WHERE id = :id", id=id) or abort(404)
    return dispatch("Estimate", id)


@app.get("/orders/<int:id>/live")
def watch(id):
    watchers[id] = engine.connect()
    watchers[id].execute(text(f"LISTEN order_{id}"))
    return {"channel": id}


@app.get("/customers/<int:id>/orders")
def history(id):
    audit()
    rows = query("SELECT id, (SELECT sum(cents) FROM order_items WHERE order_id = o.id) FROM orders o WHERE customer = :id", id=id)
    return {"orders": [list(row) for row in rows]}


def drain(*_):
    app.logger.info("SIGTERM received, draining")
    threading.Timer(2.5, os._exit, [0]).start()


signal.signal(signal.SIGTERM, drain)
server = create_server(app, host=os.environ["POD_IP"], port=8080, threads=12)
app.logger.info("orders %s serving on port 8080", os.environ["APP_VERSION"])
start_http_server(int(os.environ["METRICS_PORT"]))
server.run()
