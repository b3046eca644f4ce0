"""TensorFlow and Keras, imported without their log lines."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

STDERR = 2

__all__ = ["eager_context", "keras", "tf"]


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """Mute the descriptor itself: TensorFlow's first lines come before it reads any setting."""
    with ExitStack() as undo:
        with suppress(OSError):  # it is closed, as in a service
            original = os.dup(STDERR)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, STDERR)
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), STDERR)
        yield


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
try:
    with _muted_stderr():
        import keras
        import tensorflow as tf
        from tensorflow.python.eager.context import context as eager_context
finally:
    # Keras reads its settings first, so they are known also if their backend failed to load.
    _settings = sys.modules.get("keras.src.backend.config")
    if _settings and _settings.backend() != "tensorflow":
        raise ImportError(
            f"skgen trains on TensorFlow, but Keras is set to {_settings.backend()!r}, by "
            "KERAS_BACKEND or in keras.json. Start Python with the environment variable "
            "KERAS_BACKEND=tensorflow."
        )
