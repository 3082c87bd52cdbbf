import os

import tasks  # Loaded once here, so that each forked job need not.
from redis import Redis
from rq import Worker

Worker(["default"], connection=Redis(os.environ["REDIS_HOST"])).work()
