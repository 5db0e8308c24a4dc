"""The garbage collector's pauses as phases, each recorded once however many ask for them."""

import gc

from ._marks import mark_collection

_askers: set[object] = set()


def mark(asker: object) -> None:
    _askers.add(asker)
    if mark_collection not in gc.callbacks:
        gc.callbacks.append(mark_collection)


def unmark(asker: object) -> None:
    _askers.discard(asker)
    if not _askers and mark_collection in gc.callbacks:
        gc.callbacks.remove(mark_collection)
