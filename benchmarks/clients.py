"""A server on loopback, and clients that ask it one question after another."""

import http.client
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, Iterator, List, Mapping, NamedTuple, Sequence

import numpy as np

from benchmarks.measure import arguments


class Load(NamedTuple):
    rate: float  # answers a second
    median: float  # seconds for one
    slow: float  # the 95th percentile


@contextmanager
def server(**flags: Any) -> Iterator[int]:
    """Yields its port."""
    process = subprocess.Popen(arguments("serve", port=0, **flags), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        assert process.stdout
        yield int(process.stdout.readline().rpartition(b":")[2].strip(b"/\n"))
    finally:
        process.terminate()
        process.wait()


def load(port: int, records: Sequence[Mapping[str, Any]], clients: int) -> Load:
    """Shares the records out among the clients."""

    def ask(share: Sequence[Mapping[str, Any]]) -> List[float]:
        seconds = []
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for record in share:
                asked = time.perf_counter()
                connection.request("POST", "/respond", json.dumps(record))
                assert "text" in json.load(connection.getresponse())
                seconds.append(time.perf_counter() - asked)
        return seconds

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds = np.concatenate(list(pool.map(ask, (records[first::clients] for first in range(clients)))))
    return Load(len(records) / (time.perf_counter() - started), *np.percentile(seconds, [50, 95]))
