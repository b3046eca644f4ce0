"""Compilation by XLA, in memory that is given back."""

import gc
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import count
from typing import Any

import numpy as np

from ._tensorflow import eager_context, muted_stderr, tf

# TensorFlow keeps whatever XLA has compiled, 15 MB or more a function, until the process ends. So
# only the first few are compiled in the usual way, whose calls are quicker than a session's.
MAX_PERMANENT = 8

_compiled = count()


def compile_function(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """Compile for tensors like `example`, which it is called on once.

    What XLA cannot compile, for this device or at all, runs as a plain graph.
    """
    try:
        call = tf.function(function, jit_compile=True).get_concrete_function(*example)
        if (number := next(_compiled)) >= MAX_PERMANENT:
            gc.collect()  # dropped loops hold cycles, and Python seldom looks at objects this old
            call = _in_own_session(call, example)
        with nullcontext() if number else muted_stderr():  # TensorFlow 2.18 announces XLA once
            call(*example)
    except tf.errors.OpError:
        call = tf.function(function, jit_compile=False).get_concrete_function(*example)
        call(*example)
    return call


def _in_own_session(function: Any, example: Sequence[Any]) -> Callable[..., np.ndarray]:
    """Run a concrete function in a session, whose compiled code goes when the session does.

    A session cannot reach eager variables, so each call works on copies and writes them back.
    """
    variables = list(function.variables)
    handles = {id(variable.handle) for variable in variables}
    constants = {id(x): x.numpy() for x in function.captured_inputs if id(x) not in handles}
    with tf.Graph().as_default() as graph:
        arguments = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in example]
        before = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in variables]
        copies = [tf.Variable(value) for value in before]
        inside = {key: tf.constant(value) for key, value in constants.items()}
        inside |= {id(v.handle): copy.handle for v, copy in zip(variables, copies, strict=True)}
        function.set_external_captures([inside[id(x)] for x in function.captured_inputs])
        with tf.control_dependencies([copy.initializer for copy in copies]):
            result = function(*arguments)
        with tf.control_dependencies([result]):
            after = [copy.read_value() for copy in copies]
    settings = eager_context().config
    settings.graph_options.rewrite_options.disable_meta_optimizer = True  # it changes the rounding
    session = tf.compat.v1.Session(graph=graph, config=settings)
    read = tf.function(lambda: [x.read_value() for x in variables], autograph=False)
    write = tf.function(lambda *new: list(map(_assign, variables, new)), autograph=False)
    read, write = read.get_concrete_function(), write.get_concrete_function(*read())

    def call(*tensors: Any) -> np.ndarray:
        views = [np.asarray(memoryview(x)) for x in (*tensors, *read())]  # `numpy` would copy
        feed = dict(zip(arguments + before, views, strict=True))
        returned, values = session.run((result, after), feed)
        write(*map(tf.constant, values))
        return returned

    return call


def _assign(variable: Any, value: Any) -> None:
    variable.assign(value)
