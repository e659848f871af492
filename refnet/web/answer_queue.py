"""Answers for many threads at once: what is asked while the model is busy is answered as one batch."""

import queue
import threading
from concurrent.futures import Future
from typing import List, Tuple

from refnet.api import RefNet, Response
from refnet.data import Example

MAX_WAITING = 128
_Request = Tuple[Example, "Future[Response]"]


class AnswerQueue:
    def __init__(self, model: RefNet) -> None:
        self._model = model
        self._waiting: "queue.Queue[_Request]" = queue.Queue(MAX_WAITING)
        for _ in range(model.streams):
            threading.Thread(target=self._work, name="answers", daemon=True).start()

    def answer(self, example: Example) -> Response:
        """Waits for the response. Raises `queue.Full` if too many are waiting already."""
        future: "Future[Response]" = Future()
        self._waiting.put_nowait((example, future))
        return future.result()

    def _work(self) -> None:
        while True:
            requests = [self._waiting.get()]
            try:
                while len(requests) < self._model.settings.batch_size:
                    requests.append(self._waiting.get_nowait())
            except queue.Empty:
                pass
            self._answer(requests)

    def _answer(self, requests: List[_Request]) -> None:
        """If a batch fails, each request is tried alone, so that only the one at fault fails."""
        try:
            answers = list(self._model.answer_all([example for example, _ in requests]))
        except Exception as error:
            if len(requests) == 1:
                requests[0][1].set_exception(error)
            else:
                for request in requests:
                    self._answer([request])
        else:
            for (_, future), (_, response) in zip(requests, answers):
                future.set_result(response)
