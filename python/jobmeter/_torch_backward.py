"""The wait for gradients at the end of backward(), which DistributedDataParallel does in C++.

It queues that wait as a last task of autograd's once it has launched its last bucket. A task that
is queued during a launch therefore runs before the wait, and one that this task queues, after it.
"""

from __future__ import annotations

import torch

from ._torch_spans import Blocked, Operation

_queue = torch.autograd.Variable._execution_engine.queue_callback
_current_pass = torch._C._current_graph_task_id

is_wanted = False
_watched_pass = -1


def is_running() -> bool:
    return bool(_current_pass() != -1)


def note_launch(operation: Operation) -> None:
    global _watched_pass
    if is_wanted and (current := _current_pass()) not in (-1, _watched_pass):
        _watched_pass = current
        _queue(_Wait(operation))


class _Wait:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.blocked: Blocked | None = None

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self) -> None:
        if self.blocked is None:
            _queue(self)
            self.blocked = Blocked(self.operation.wait(), True)
        else:
            self.blocked.end()

    def __del__(self) -> None:
        """After a failure, autograd drops the tasks that are left."""
        if self.blocked is not None:
            self.blocked.end()
