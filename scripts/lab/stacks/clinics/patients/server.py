import asyncio, collections, json, logging, os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2, tornado.web
from pythonjsonlogger.jsonlogger import JsonFormatter

output = logging.StreamHandler()
output.setFormatter(JsonFormatter("%(asctime)s %(levelname)s %(name)s %(message)s"))
logging.basicConfig(level=logging.INFO, handlers=[output])
logging.getLogger("tornado.access").setLevel(logging.WARNING)
threads = ThreadPoolExecutor(16)
answers = collections.Counter({"2xx": 0, "4xx": 0, "5xx": 0})
times = []
cards = []


def find(number):
    with closing(psycopg2.connect(connect_timeout=5)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute("SELECT id, phone, pin FROM patients WHERE id = %s", [number])
        return cursor.fetchone()


class Handler(tornado.web.RequestHandler):
    async def patient(self, number):
        row = await asyncio.get_running_loop().run_in_executor(threads, find, number)
        if not row:
            raise tornado.web.HTTPError(404)
        return row

    def on_finish(self):
        answers[f"{self.get_status() // 100}xx"] += 1
        times.append(self.request.request_time())


class Patient(Handler):
    async def get(self, number):
        number, phone, _ = await self.patient(number)
        card = {"id": number, "phone": phone.replace(" ", "")}
        self.write(card)


class Sessions(Handler):
    async def post(self):
        form = json.loads(self.request.body)
        number, _, pin = await self.patient(form["patient"])
        if pin != form["pin"]:
            raise tornado.web.HTTPError(401, "wrong PIN for patient %d", number)
        self.write({"patient": number})


class Metrics(tornado.web.RequestHandler):
    def get(self):
        for code, count in answers.items():
            self.write(f'tornado_http_requests_total{{code="{code}"}} {count}\n')
        if times:
            self.write(f"tornado_http_request_mean_seconds {sum(times) / len(times)}\n")
        times.clear()


async def main():
    routes = [(r"/patients/(\d+)", Patient), ("/sessions", Sessions), ("/metrics", Metrics)]
    tornado.web.Application(routes).listen(25030, "127.0.0.1")
    logging.getLogger("patients").info("listening", extra={"version": os.environ["APP_VERSION"]})
    await asyncio.Event().wait()


asyncio.run(main())
