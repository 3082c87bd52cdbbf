import fcntl
from contextlib import closing

import psycopg2


def send_confirmation(number):
    with closing(psycopg2.connect("")) as db, db, db.cursor() as cursor, open("/srv/spool/outbox", "a") as outbox:
        fcntl.flock(outbox, fcntl.LOCK_EX)
        cursor.execute("UPDATE bookings SET confirmed = true WHERE id = %s RETURNING hotel", [number])
        print(number, cursor.fetchone()[0], file=outbox)
