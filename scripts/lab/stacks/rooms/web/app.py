import os
import time
from contextlib import closing

import psycopg2
import requests
from flask import Flask, abort, g, request
from redis import Redis
from rq import Queue

app = Flask(__name__)
queue = Queue(connection=Redis(os.environ["REDIS_HOST"]))
INSTANCE = os.environ["INSTANCE"]


def query(statement, *values):
    with closing(psycopg2.connect("")) as db, db, db.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone()


def timed(name, call, url, **options):
    began = time.time()
    try:
        reply = call(url, **options)
    finally:
        setattr(g, name, round(1000 * (time.time() - began)))
    reply.raise_for_status()
    return reply.json()


def quote(hotel):
    return timed("quote_ms", requests.get, f"{os.environ['RATES_URL']}/quotes/{hotel}", timeout=8)


@app.after_request
def measure(response):
    ms = round(1000 * (time.time() - float(request.headers["X-Request-Start"])))
    with open(f"/srv/stats/{INSTANCE}", "a") as stats:
        print(response.status_code, ms, g.get("quote_ms", "-"), g.get("charge_ms", "-"), file=stats)
    return response


@app.get("/hotels/<int:hotel>")
def show_hotel(hotel):
    if hotel > 400:
        abort(404)
    offer = quote(hotel)
    return {"hotel": hotel, "price": offer["price"], "free": offer["free"]}


@app.get("/bookings/<int:number>")
def show_booking(number):
    row = query("SELECT hotel, nights FROM bookings WHERE id = %s", number) or abort(404)
    return {"hotel": row[0], "nights": row[1]}


@app.post("/bookings")
def book():
    hotel, nights = request.json["hotel"], request.json["nights"]
    amount = quote(hotel)["price"] * nights
    charge = timed("charge_ms", requests.post, os.environ["TILLPOINT_URL"], json={"amount": amount}, timeout=8)
    with open(f"/srv/spool/{INSTANCE}/{charge['id']}.txt", "w") as receipt:
        receipt.write(f"{hotel} {nights} {amount}\n")
    (number,) = query("INSERT INTO bookings (hotel, nights) VALUES (%s, %s) RETURNING id", hotel, nights)
    queue.enqueue("tasks.send_confirmation", number)
    return {"booking": number}, 201


@app.post("/login")
def login():
    if request.json["pin"] != 1234:
        app.logger.warning("Failed login for guest %s", request.json["guest"])
        abort(401)
    return {}
