"""Batcher: sends the commands of every thread to the page, many at a time.

A journey to the browser costs more than a small pass, so commands wait until someone needs an answer.
"""

from __future__ import annotations

import queue
import threading
from concurrent.futures import Future
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ...errors import DeviceError, DeviceLostError, ReleasedError, UnsuitableDeviceError
from .channel import Channel, Message

BATCH_BYTES = 32 << 20
ANSWER_SECONDS = 120


class Command(NamedTuple):
    """One call to the page. `page.js` has a function for each name."""

    name: str
    fields: dict[str, Any]
    data: bytes = b""
    answer_bytes: int = 0
    texture_bytes: int = 0  # that it allocates. They count too, as a batch frees nothing before its end.

    @property
    def weight(self) -> int:
        return max(len(self.data), self.texture_bytes) + self.answer_bytes


class Batcher:
    def __init__(self, channel: Channel) -> None:
        self.batches = 0
        self._channel = channel
        # The garbage collector releases textures at any moment, and only this kind of queue is safe then.
        self._queue: queue.SimpleQueue[tuple[Command, Future[Message] | None] | None] = queue.SimpleQueue()
        self._loss: DeviceLostError | None = None
        self._is_closed = False
        self._closing = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def tell(self, command: Command) -> None:
        self._queue.put((command, None))

    def ask(self, command: Command) -> Message:
        """Send a command and wait for its answer.

        Errors of the earlier commands that it depends on are raised here.
        """
        future: Future[Message] = Future()
        with self._closing:
            if self._is_closed:
                raise ReleasedError("This device has been released, with its tensors.")
            self._queue.put((command, future))
        answer = future.result()
        if problem := answer.fields.get("problem"):
            raise (UnsuitableDeviceError if answer.fields["isUnsupported"] else DeviceError)(problem)
        return answer

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
            self._queue.put(None)

    def _serve(self) -> None:
        batch: list[tuple[Command, Future[Message] | None]] = []
        weight, is_awaited = 0, False
        while item := self._queue.get():
            if batch and weight + item[0].weight > BATCH_BYTES:
                self._settle(batch)
                batch, weight, is_awaited = [], 0, False
            batch.append(item)
            weight, is_awaited = weight + item[0].weight, is_awaited or item[1] is not None
            if is_awaited and self._queue.empty():
                self._settle(batch)
                batch, weight, is_awaited = [], 0, False
        self._settle(batch)

    def _settle(self, batch: list[tuple[Command, Future[Message] | None]]) -> None:
        futures = [future for _, future in batch if future]
        try:
            if self._loss is None:
                answers = self._exchange([command for command, _ in batch])
        except DeviceLostError as error:
            self._loss = error
        except Exception as error:  # Nothing may end this thread, or its callers would wait for ever.
            self._loss = DeviceLostError(f"The exchange with the browser failed: {error!r}.")
        if self._loss:
            for future in futures:
                future.set_exception(DeviceLostError(self._loss.problem))
            return
        for (_, awaiting), answer in zip(batch, answers, strict=True):
            if awaiting:
                awaiting.set_result(answer)

    def _exchange(self, commands: list[Command]) -> list[Message]:
        padded = [command.data + bytes(-len(command.data) % 4) for command in commands]
        listed = [
            {**command.fields, "name": command.name, "bytes": len(data), "answerBytes": command.answer_bytes}
            for command, data in zip(commands, padded, strict=True)
        ]
        ends = [0, *accumulate(command.answer_bytes for command in commands)]
        self._channel.send(Message(listed, b"".join(padded)), ends[-1])
        self.batches += 1
        if (reply := self._channel.receive(ANSWER_SECONDS)) is None:
            raise DeviceLostError(f"The browser gave no answer within {ANSWER_SECONDS} s.")
        if "failure" in reply.fields:
            raise DeviceLostError(f"The browser's page failed: {reply.fields['failure']}")
        if len(reply.data) != ends[-1]:
            raise DeviceLostError(f"The browser sent {len(reply.data)} bytes in place of {ends[-1]}.")
        spans = zip(reply.fields["answers"], pairwise(ends), strict=True)
        return [Message(fields or {}, reply.data[start:stop]) for fields, (start, stop) in spans]
