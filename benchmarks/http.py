"""Pushing over HTTP with wrk, beside an empty ASGI handler on the same server with the same settings."""

import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import uvicorn

import bide
from bide._web.server import TUNING, calm_collector

CONNECTIONS = 64
SCRIPT = Path(__file__).with_name("push.lua")
_HEADERS = [(b"content-type", b"application/json; charset=utf-8"), (b"content-length", b"31")]


class Load(NamedTuple):
    requests: int
    rate: float


def pushes(url: str, turns: int) -> tuple[float, float]:
    """Requests a second: pushes that `bide serve` stored, and answers of the empty handler. Needs wrk.

    The two take turns of a second each, so that both meet the same drift in the machine's speed.
    """
    with (
        bide.App(url) as app,
        listening("-m", "bide", "serve", "--url", url, "--port") as serving,
        listening("-m", "benchmarks.http") as idling,
    ):
        topic = app.topic()
        loads = [_load(port, topic.name, turn) for turn in range(turns) for port in (serving, idling)]
        answered, stored = sum(load.requests for load in loads[::2]), topic.destroy()
    assert stored >= answered, f"{answered} pushes were answered, but only {stored} stored"
    return fmean(load.rate for load in loads[::2]), fmean(load.rate for load in loads[1::2])


async def empty(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await send({"type": "http.response.body", "body": b'{"success":true,"message":"ok"}'})


@contextmanager
def listening(*arguments: str) -> Iterator[int]:
    """Run Python with these arguments and then a free port, until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *arguments, str(port)]
    with subprocess.Popen(command, cwd=SCRIPT.parents[1], stderr=subprocess.PIPE, text=True) as server:
        try:
            while not _accepts(port):
                assert server.poll() is None, server.stderr.read()
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _load(port: int, topic: str, turn: int) -> Load:
    address = f"http://127.0.0.1:{port}/topic/{topic}/job"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d1s", "-s", SCRIPT, address, str(turn)]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    requests, rate = re.search(r"(\d+) requests in.*Requests/sec:\s*(\S+)", report, re.DOTALL).groups()
    return Load(int(requests), float(rate))


if __name__ == "__main__":
    calm_collector()
    uvicorn.run(empty, port=int(sys.argv[1]), lifespan="off", access_log=False, log_level="warning", **TUNING)
