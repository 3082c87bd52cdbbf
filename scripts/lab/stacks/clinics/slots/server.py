import asyncio, datetime, os, time

import asyncpg, structlog
from aiohttp import web

structlog.configure(processors=[
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso"),
    structlog.processors.format_exc_info,
    structlog.processors.JSONRenderer(),
])
log = structlog.get_logger()
state = {"waiting": 0, "lag": 0}


@web.middleware
async def observe(request, handler):
    began = time.monotonic()
    try:
        response = await handler(request)
    except web.HTTPException as refusal:
        response = web.Response(status=refusal.status)
    except Exception:
        log.exception("unhandled_exception", path=request.path_qs)
        response = web.Response(status=500)
    if request.path != "/metrics":
        log.info("request", path=request.path_qs, status=response.status, duration_ms=round((time.monotonic() - began) * 1000))
    return response


async def slots(request):
    day = datetime.date.fromisoformat(request.query["day"])
    state["waiting"] += 1
    try:
        connection = await request.app["db"].acquire(timeout=6)
    finally:
        state["waiting"] -= 1
    try:
        rows = await connection.fetch("SELECT * FROM free_slots($1, $2)", int(request.match_info["clinic"]), day)
    finally:
        await request.app["db"].release(connection)
    if not rows:
        raise web.HTTPNotFound()
    return web.json_response({"free": [row["slot"] for row in rows], "room": rows[0]["room"]})


async def metrics(request):
    lag, state["lag"] = state["lag"], 0
    return web.Response(text=f"db_pool_waiters {state['waiting']}\nasyncio_loop_lag_max_seconds {lag}\n")


async def watch_loop():
    while True:
        began = time.monotonic()
        await asyncio.sleep(0.25)
        state["lag"] = max(state["lag"], time.monotonic() - began - 0.25)


async def lifetime(app):
    # PgBouncer's transaction pooling cannot keep prepared statements.
    app["db"] = await asyncpg.create_pool(min_size=0, max_size=2, statement_cache_size=0, max_queries=40)
    watcher = asyncio.create_task(watch_loop())
    log.info("started", version=os.environ["APP_VERSION"], port=os.environ["PORT"])
    yield
    log.info("stopping")
    watcher.cancel()


app = web.Application(middlewares=[observe])
app.add_routes([web.get(r"/clinics/{clinic:\d+}/slots", slots), web.get("/metrics", metrics)])
app.cleanup_ctx.append(lifetime)
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), print=None, access_log=None, shutdown_timeout=3)
