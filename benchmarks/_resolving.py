"""Runs with any release of vmfit: specs on standard input, each one's time on standard output."""

import json
import sys
import time

from provider_lib import resolve


def seconds_to_resolve(spec: dict[str, object]) -> float:
    start = time.perf_counter()
    assert resolve(spec).best
    return time.perf_counter() - start


print(json.dumps([seconds_to_resolve(spec) for spec in json.load(sys.stdin)]))
