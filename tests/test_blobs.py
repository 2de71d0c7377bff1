import gc
import weakref

import numpy as np

from flowprism.stream import blobs


def test_what_was_loaded_is_freed_without_waiting_for_the_collector():
    blob = blobs.dumps({"windows": [np.arange(5)]})
    gc.disable()
    try:
        array = weakref.ref(blobs.loads(blob)["windows"][0])
        assert array() is None
    finally:
        gc.enable()
