import csv
import itertools
import os
import threading
import time


def import_feeds():
    for turn in itertools.count():
        with open("/srv/spool/feed.csv") as feed:
            free = {hotel: int(rooms) for hotel, rooms in csv.reader(feed)}
        os.utime("/srv/spool/availability")
        if turn % 24 == 0:
            print(f"synced {len(free)} hotels")
        time.sleep(5)


threading.Thread(target=import_feeds).start()
threading.Event().wait()
