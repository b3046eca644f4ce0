"""The ``skgen`` command."""

import argparse
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, NamedTuple

import skgen

from ._designs import (
    DEFAULT_ARMS,
    NEIGHBOR_ARMS,
    Arms,
    baseline_models,
    default_models,
    thesis_models,
    with_rate_control,
)
from ._extras import require
from ._files import SUFFIXES
from ._reading import read_table
from ._report import OUTPUTS, write_report
from ._results import Study
from ._store import Store
from ._study import load_study, run_study
from ._verdict import verdict
from ._workers import limit_threads

RESUME = "Finished runs are saved; the same command resumes."


class Preset(NamedTuple):
    """A ready-made study."""

    models: Callable[[], dict[str, Any]]
    baselines: Callable[[], dict[str, Any]]
    arms: Arms
    seeds: int


PRESETS = {
    "default": Preset(default_models, baseline_models, DEFAULT_ARMS, 10),
    "thesis": Preset(thesis_models, dict, NEIGHBOR_ARMS, 30),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0, or 1 if runs failed or were lost, 2 for bad input, and 130 after Ctrl-C."""
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        for module in ("jinja2", "matplotlib"):  # now, and not after an hour of runs
            require(module, "study")
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_: print(f"Note: {message}", file=sys.stderr)
            study = _study(options) if options.command == "study" else load_study(options.out)
        print(verdict(study))
        write_report(study, options.out)
    except KeyboardInterrupt:
        print(f"\nInterrupted. {RESUME}", file=sys.stderr)
        return 130
    except (BrokenExecutor, ChildProcessError) as error:
        print(f"skgen: error: {error}\n{RESUME}", file=sys.stderr)
        return 1
    except (ValueError, OSError, ImportError) as error:
        print(f"skgen: error: {error}", file=sys.stderr)
        return 2
    print("\nWrote", " and ".join(str(options.out / name) for name in OUTPUTS))
    return int((study.runs.status == "failed").any())


def _study(options: argparse.Namespace) -> Study:
    limit_threads()
    for name in OUTPUTS:
        Store(options.out).check_writable(name)
    preset = PRESETS[options.preset]
    return run_study(
        _tables(options),
        _models(options, preset),
        preset.arms,
        seeds=options.seeds or preset.seeds,
        groups=options.groups,
        time=options.time,
        noise=options.noise,
        protocol=options.preset,
        out=options.out,
        n_jobs=options.jobs,
        scheduler=options.scheduler,
        progress=not options.quiet,
    )


def _models(options: argparse.Namespace, preset: Preset) -> dict[str, Any]:
    models, baselines = preset.models(), preset.baselines()
    chosen = [name.strip() for name in options.models.split(",")] if options.models else models
    if unknown := [name for name in chosen if name not in models | baselines]:
        raise ValueError(f"--models: this preset has {', '.join(models)}, but no {unknown[0]!r}.")
    models = {name: model for name, model in models.items() if name in chosen}
    if options.epochs is not None:
        for model in models.values():
            lengths = {"epochs", "generations"} & set(model.get_params())
            model.set_params(**dict.fromkeys(lengths, options.epochs))
    if options.learning_rate_control:
        models = with_rate_control(models, preset.arms)
    return models | baselines


def _tables(options: argparse.Namespace) -> dict[str, Any]:
    paths = list({file.resolve(): file for p in options.paths for file in _files(p)}.values())
    stems = [path.stem for path in paths]
    tables = {
        path.stem if stems.count(path.stem) == 1 else str(path): read_table(
            path,
            options.target,
            decimal=options.decimal,
            categorical=options.categorical + [options.groups] * (options.groups is not None),
            encoding=options.encoding,
        )
        for path in paths
    }
    for name in options.categorical:
        if not any(name in X for X, _ in tables.values()):
            raise ValueError(f"--categorical: no table has a feature {name!r}.")
    return tables


def _files(path: Path) -> list[Path]:
    """List a folder's tables, without hidden files and a study's own results."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in SUFFIXES
        and not file.name.startswith((".", "~$"))
        and not (file.name in OUTPUTS and Store(path).wrote(file.name))
    ]
    if not found:
        raise FileNotFoundError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
    return found


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="skgen")
    parser.add_argument("--version", action="version", version=f"skgen {skgen.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "rank the models on your tables, and test whether the corrected loss helps"
    study = commands.add_parser("study", help=summary, description=summary.capitalize() + ".")
    add = study.add_argument
    add(
        "paths", nargs="+", type=Path, metavar="PATH", help="CSV, xlsx or Parquet files, or folders"
    )
    add("--out", required=True, type=Path, metavar="DIR", help="folder for the runs and the report")
    add("--quiet", action="store_true", help="show no progress bar")

    add = study.add_argument_group("design").add_argument
    add("--preset", choices=PRESETS, default="default", help="the models to compare")
    add(
        "--models",
        metavar="A,B",
        help=f"some of {', '.join(default_models())} (thesis: H1, H2, H3, GP)",
    )
    add("--seeds", type=_count, metavar="N", help="number of splits (default: 10; thesis: 30)")
    add("--noise", choices=skgen.NOISE_KINDS, default="clean", help="plant it in training labels")
    add("--epochs", type=_count, metavar="N", help="epochs or generations, for the preset's own")
    add(
        "--learning-rate-control",
        action="store_true",
        help="add an arm to each network: no correction, at twice the learning rate",
    )

    add = (
        study.add_argument_group("splits (default: random)")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add(
        "--groups", metavar="COLUMN", help="keep rows with one value, such as a patient's, together"
    )
    add("--time", metavar="COLUMN", help="train on earlier rows, and test on later ones")

    add = study.add_argument_group("files").add_argument
    add("--target", metavar="COLUMN", help="the column to predict (default: the last)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="decimal mark, if it is ambiguous")
    add("--categorical", action="append", default=[], metavar="COLUMN", help="keep it as text")
    add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")

    add = study.add_argument_group("machines").add_mutually_exclusive_group().add_argument
    add("--jobs", type=int, default=1, metavar="N", help="processes; -1 for all cores (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers do the runs")

    report = commands.add_parser("report", help="write a study's report again from its saved runs")
    report.add_argument("out", type=Path, metavar="DIR", help="the study's folder")
    return parser
