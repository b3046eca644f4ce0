"""Reading a template. Its text is parsed into a program, and never evaluated."""

import ast
import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.validation import Rows
from .._operators import OPERATORS
from .._program import Program
from ._form import is_column, is_constant, substituted

MAX_CHARACTERS = 10_000
MAX_NODES = 400
MAX_CONSTANTS = 50
MAX_LISTED = 20

SIGNS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "quotient", ast.Pow: "power"}
FUNCTIONS = {
    **{name: name for name in ("abs", "min", "max", "exp", "ln", "erf")},
    **{name + end: name + end for name in ("sin", "cos", "tan") for end in ("", "h")},
    **{start + name: "arc" + name for name in ("sin", "cos", "tan") for start in ("a", "arc")},
    "sqrt": "root",
    "log": "ln",
    "pow": "power",
}
LOGARITHMS = {"log10": math.log(10), "log2": math.log(2)}
_WORD = re.compile(r"`(?P<quoted>(?:[^`]|``)*)`|[\d.]+(?:[eE][-+]?\d+)?|(?P<name>[^\W\d]\w*)")


class Template(NamedTuple):
    """A form in which some constants stand for parts to search for."""

    program: Program
    names: list[str]  # of the constants, and then of the parts
    parts: list[list[Program]]  # the arguments of each part

    @property
    def n_constants(self) -> int:
        """How many of the names are constants."""
        return len(self.names) - len(self.parts)

    @property
    def tokens(self) -> Program:
        """Those of the program and of all arguments."""
        return [*self.program, *(t for part in self.parts for argument in part for t in argument)]


def parse_template(text: str, columns: Sequence[str], inputs: Collection[str] = ()) -> Template:
    """Read a template over `columns`; `inputs` are the table's columns before encoding."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"template is past the limit of {MAX_CHARACTERS:,} characters.")
    reader = _Reader(columns, inputs)
    source = " ".join(_WORD.sub(reader.disguise, text).replace("^", "**").split())
    try:
        program = reader.read(ast.parse(source, mode="eval").body)
    except SyntaxError as error:
        raise ValueError(
            f"template {text!r} is not a formula ({error.msg}). Write the right-hand side only, "
            "with * for every product, and backticks around a name with spaces or signs in it."
        ) from None
    except (RecursionError, MemoryError, OverflowError):
        raise ValueError("template is nested too deeply, or has a number too large.") from None
    order = sorted(range(len(reader.names)), key=lambda k: k in reader.parts)
    moved: dict[int, Program] = {~old: [~new] for new, old in enumerate(order)}
    parts = [[substituted(a, moved) for a in reader.parts[k]] for k in order if k in reader.parts]
    template = Template(substituted(program, moved), [reader.names[k] for k in order], parts)
    if len(template.tokens) > MAX_NODES or len(reader.names) > MAX_CONSTANTS:
        raise ValueError(
            f"template is past the limit of {MAX_NODES} nodes and {MAX_CONSTANTS} constants."
        )
    if not any(map(is_column, template.tokens)):
        raise ValueError(f"template {text!r} names no column. {reader.listing}")
    return template


def complete_rows(
    rows: Rows, numbers: np.ndarray, template: Template, columns: Sequence[str]
) -> Rows:
    """Drop the rows with a gap in `numbers` that the template reads, as a mean would bias it."""
    used = set(filter(is_column, template.tokens))
    flags = {columns[j] for j in used}  # type: ignore[index]
    read = [
        j for j in range(numbers.shape[1]) if j in used and f"{columns[j]}_missing" not in flags
    ]
    complete = ~np.isnan(numbers[:, read]).any(axis=1) & (rows.weight > 0)
    if not complete.any():
        raise ValueError(f"Every row has a gap in one of {[columns[j] for j in read]}.")
    return rows if complete.all() else rows.take(np.flatnonzero(complete))


def listing(columns: Sequence[str]) -> str:
    """Name the first columns, for a message."""
    shown = ", ".join(repr(str(name)) for name in columns[:MAX_LISTED])
    return f"The columns are {shown}{', ...' * (len(columns) > MAX_LISTED)}."


class _Reader:
    """Collects a template's names while it turns Python's syntax tree into a program."""

    def __init__(self, columns: Sequence[str], inputs: Collection[str]) -> None:
        self._columns, self._inputs = {name: j for j, name in enumerate(columns)}, inputs
        self._words: list[str] = []
        self.names: list[str] = []
        self.parts: dict[int, list[Program]] = {}
        self.listing = listing(columns)

    def disguise(self, match: re.Match[str]) -> str:
        """Replace a name by one that Python's parser cannot take for a keyword."""
        word = match["name"]
        if match["quoted"] is not None:
            word = match["quoted"].replace("``", "`")
            if word not in self._columns and word not in self._inputs:
                raise ValueError(f"template names {word!r}, which is no column. {self.listing}")
        if word is None:
            return match[0]
        self._words.append(word)
        return f" _{len(self._words) - 1} "

    def read(self, node: ast.expr) -> Program:
        match node:
            case ast.Constant(int() | float() as number):
                return [float(number)]
            case ast.Name(disguised):
                return self._name(self._words[int(disguised[1:])])
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return [-float(number)]
            case ast.UnaryOp(ast.USub(), operand):
                return ["neg", *self.read(operand)]
            case ast.BinOp(left, sign, right) if type(sign) in SIGNS:
                return [SIGNS[type(sign)], *self.read(left), *self.read(right)]
            case ast.Call(ast.Name(disguised), arguments, []):
                return self._call(self._words[int(disguised[1:])], list(map(self.read, arguments)))
        piece = re.sub(r"_(\d+)", lambda match: self._words[int(match[1])], ast.unparse(node))
        raise ValueError(
            f"template has {piece!r}, but may hold only numbers, names, calls and + - * / **."
        )

    def _name(self, name: str) -> Program:
        if name in self._columns:
            return [self._columns[name]]
        if name in self._inputs:
            raise ValueError(f"template names {name!r}, which is not one number. {self.listing}")
        if name == "pi":
            return [math.pi]
        k = self._position(name)
        if k in self.parts:
            raise ValueError(f"template has {name!r} both as a constant and as a part.")
        return [~k]

    def _call(self, name: str, arguments: list[Program]) -> Program:
        if name in FUNCTIONS or name in LOGARITHMS:
            operator = FUNCTIONS.get(name, "ln")
            if len(arguments) != (arity := OPERATORS[operator].arity):
                raise ValueError(
                    f"template gives {name} {len(arguments)} arguments, but it takes {arity}."
                )
            program = [operator, *(token for argument in arguments for token in argument)]
            return ["quotient", *program, LOGARITHMS[name]] if name in LOGARITHMS else program
        if name in self._columns or name == "pi":
            raise ValueError(f"template calls {name!r}, which is no function. Is a * missing?")
        if any(is_constant(t) and ~t in self.parts for argument in arguments for t in argument):  # type: ignore[operator]
            raise ValueError(f"template has a part to search for inside the part {name!r}.")
        if not arguments or not all(any(map(is_column, argument)) for argument in arguments):
            raise ValueError(
                f"template calls {name!r}, a part to search for, so each of its arguments must "
                f"hold a column. {self.listing}"
            )
        if name in self.names and self.parts.get(self.names.index(name)) != arguments:
            raise ValueError(
                f"template has {name!r} twice: a part to search for must have the same arguments "
                "each time, and cannot also be a constant."
            )
        k = self._position(name)
        self.parts[k] = arguments
        return [~k]

    def _position(self, name: str) -> int:
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)
