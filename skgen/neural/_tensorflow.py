"""TensorFlow and Keras, imported without their log lines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

STDERR = 2

__all__ = ["keras", "tf"]


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """Mute the descriptor itself: TensorFlow's first lines come before it reads any setting."""
    original = os.dup(STDERR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), STDERR)
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _muted_stderr():
    import keras
    import tensorflow as tf

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"skgen trains on TensorFlow, but Keras is set to {keras.backend.backend()!r}. "
        "Set the environment variable KERAS_BACKEND=tensorflow."
    )
