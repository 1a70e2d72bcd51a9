"""The trials of the HTTP service, topics and the dashboard."""

from benchmarks import http, topics
from tests.support.programs import require


def push(run):
    require("wrk", "wrk")
    pushes, answers = http.pushes(run.url, turns=max(1, round(4 * run.scale)))
    run.note("http", pushes)
    run.note("http", answers, of="empty handler")


def pop(run):
    count = run.scaled(25_000)
    messages, listed = topics.drain(run.url, count)
    run.note("topics", messages, jobs=count)
    if listed:
        run.note("topics", listed, of="Redis list")
