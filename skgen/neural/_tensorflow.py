"""TensorFlow and Keras, imported without their log lines."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

STDERR = 2
OTHER_BACKENDS = "jax", "openvino", "torch"

__all__ = ["eager_context", "keras", "muted_stderr", "tf"]


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Mute the descriptor itself: TensorFlow's first lines come before it reads any setting."""
    with ExitStack() as undo:
        with suppress(OSError):  # it is closed, as in a service
            original = os.dup(STDERR)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, STDERR)
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), STDERR)
        yield


def _wrong_backend(name: str) -> ImportError:
    return ImportError(
        f"skgen trains on TensorFlow, but Keras is set to {name!r}, by KERAS_BACKEND or in "
        "keras.json. Start Python with the environment variable KERAS_BACKEND=tensorflow."
    )


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with muted_stderr():
    try:
        import keras
    except ModuleNotFoundError as error:
        if error.name in OTHER_BACKENDS:
            raise _wrong_backend(error.name) from error
        raise
    if keras.backend.backend() != "tensorflow":
        raise _wrong_backend(keras.backend.backend())
    import tensorflow as tf
    from tensorflow.python.eager.context import context as eager_context
