"""TensorFlow's threads do not survive a fork, and a child would wait for them forever.

This module is imported with skgen, so that it sees a fork whoever started TensorFlow.
"""

import os
import sys

_threads_lost = False


def check_not_forked() -> None:
    """Raise if TensorFlow cannot run in this process."""
    if _threads_lost:
        raise RuntimeError(
            "TensorFlow cannot run in a process that was forked after it had started. Use "
            'multiprocessing.get_context("spawn"), or n_jobs with joblib\'s default backend.'
        )


def _after_fork() -> None:
    global _threads_lost
    eager = sys.modules.get("tensorflow.python.eager.context")
    context = eager and eager.context_safe()
    _threads_lost = bool(context and context._initialized)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
