import json
import os
import threading
import time

from fastapi import FastAPI
from psycopg2.pool import ThreadedConnectionPool
from redis import Redis

app = FastAPI()
pool = ThreadedConnectionPool(2, 8, "")
cache = Redis(os.environ["REDIS_HOST"])
engine = threading.Lock()
INSTANCE = os.environ["INSTANCE"]


def free_rooms(hotel):
    db = pool.getconn()
    try:
        with db, db.cursor() as cursor:
            cursor.execute("SELECT free_rooms(%s)", [hotel])
            return cursor.fetchone()[0]
    finally:
        pool.putconn(db)


def price(hotel):
    with open(f"/srv/spool/{INSTANCE}/seasons.json") as seasons:
        factor = json.load(seasons)["winter"]
    # The wait stands for work that holds the interpreter.
    with engine:
        time.sleep(0.22)
    return round((60 + hotel % 90) * factor)


@app.get("/quotes/{hotel}")
def quote(hotel: int):
    began, status = time.time(), 500
    try:
        offer = {"free": free_rooms(hotel), "price": price(hotel)}
        cache.setex(f"quote:{hotel}", 60, json.dumps(offer))
        status = 200
        return offer
    finally:
        with open("/srv/stats/rates", "a") as stats:
            stats.write(f"{status} {round(1000 * (time.time() - began))}\n")
