"""Set a finished thesis study beside the thesis' own figures, and draw its curves.

python -m benchmarks.study_reproduction DIR THESIS_CSV [--figures docs/figures]

THESIS_CSV holds the thesis' tables 7.1 to 7.6, in the columns dataset, model (H1, H2, H3 or GP),
k_neighbors, epoch and median_mae_difference.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from skgen.study import Study, load_study, plot_curves

CELL = ["table", "model", "arm", "step"]
RATE_CONTROL = "k=0, 2x rate"
LARGE = 0.05
EARLY, LAST = 50, 500
COLUMNS = {
    "table": ("Table", "{}"),
    "model": ("Model", "{}"),
    "arm": ("Arm", "{}"),
    "thesis": ("Thesis", "{:+.3f}"),
    "median_difference": ("Ours", "{:+.3f}"),
    "paired": ("Paired difference (95% CI, Holm)", "{}"),
    "pairs": ("Pairs", "{}"),
    "wilcoxon_p": ("p", "{:.2g}"),
    "wilcoxon_holm_p": ("Holm p", "{:.2g}"),
}


def show(title: str, rows: list[dict[str, object]]) -> None:
    """Print a Markdown table under a heading."""
    print(f"\n### {title}\n")
    if not rows:
        print("This study has no such runs.")
        return
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(map(str, cells)) + " |")


def cell_rows(cells: pd.DataFrame) -> list[dict[str, object]]:
    """Format one row for each table, model and arm."""
    rows = []
    for cell in cells.to_dict("records"):
        cell["paired"] = "{difference:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})".format(**cell)
        rows.append({label: form.format(cell[name]) for name, (label, form) in COLUMNS.items()})
    return rows


def comparisons(study: Study, steps: list[int], control: str | None = None) -> pd.DataFrame:
    """Compare the arms after each of the steps."""
    return pd.concat([study.compare(step, control).assign(step=step) for step in steps])


def overview(cells: pd.DataFrame) -> list[dict[str, object]]:
    """Sum up the cells of each kind of model and step."""
    kind = np.where(cells.model == "GP", "Symbolic", "Networks")
    return [
        {
            "Models": name,
            "Step": step,
            "Cells": len(part),
            "Thesis, mean": f"{part.thesis.mean():+.3f}",
            "Ours, mean": f"{part.median_difference.mean():+.3f}",
            "Same sign": same_sign(part),
            "Correlation": f"{part.thesis.corr(part.median_difference):.2f}",
            "Better": (part.verdict == "better").sum(),
            "Worse": (part.verdict == "worse").sum(),
        }
        for (name, step), part in cells.groupby([kind, "step"])
    ]


def same_sign(cells: pd.DataFrame) -> int:
    """Count the cells where our difference has the thesis' sign."""
    return int((np.sign(cells.thesis) == np.sign(cells.median_difference)).sum())


def rate_control(study: Study, ours: pd.DataFrame, steps: list[int]) -> None:
    """Show the corrected arms beside plain MAE at twice the learning rate."""
    networks = ours[ours.model != "GP"]
    direct = comparisons(study, steps, RATE_CONTROL).query("arm != 'k=0'")
    rows = []
    for step, part in networks.groupby("step"):
        means = part.groupby("arm", sort=False).median_difference.mean()
        verdicts = direct.verdict[direct.step == step]
        counts = {
            f"Corrected against 2x rate: {verdict}": (verdicts == verdict).sum()
            for verdict in ("better", "worse", "unclear")
        }
        rows.append({"Epoch": step, **means.map("{:+.3f}".format), **counts})
    show("The learning-rate control: mean difference from k=0 over tables and networks", rows)
    rows = []
    for table, part in networks[networks.step.isin([EARLY, LAST])].groupby("table"):
        means = part.groupby(["step", "arm"], sort=False).median_difference.mean()
        rows.append({"Table": table, **{f"{a} at {s}": f"{v:+.3f}" for (s, a), v in means.items()}})
    show("The learning-rate control on each table: mean over the networks", rows)


def draw(study: Study, folder: Path) -> None:
    """Save each table's curves as a PNG of few colours, which keeps it small."""
    folder.mkdir(parents=True, exist_ok=True)
    print("\n### Curves")
    for table, curves in study.median_curves().groupby("table"):
        image = io.BytesIO()
        plot_curves(curves).savefig(image, format="png", dpi=90)
        path = folder / f"study_{table}.png"
        Image.open(image).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)
        print(f"\n**{table}**\n\n![Median test error on {table}]({folder.name}/{path.name})")


def main() -> None:
    """Print the tables and draw the figures."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", type=Path, metavar="DIR")
    parser.add_argument("thesis", type=Path, metavar="THESIS_CSV")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs/figures")
    options = parser.parse_args()

    study = load_study(options.study)
    thesis = pd.read_csv(options.thesis).rename(
        columns={"dataset": "table", "epoch": "step", "median_mae_difference": "thesis"}
    )
    thesis["arm"] = "k=" + thesis.k_neighbors.astype(str)
    steps = sorted(set(thesis.step))
    ours = comparisons(study, steps).query("pairs > 0")
    cells = ours.merge(thesis, on=CELL).sort_values(CELL)

    counts = study.runs.groupby(["status"]).size()
    print(", ".join(f"{n:,} runs {status}" for status, n in counts.items()), end="; ")
    print(f"{study.runs.seed.nunique()} seeds; {len(cells)} of the thesis' {len(thesis)} cells.")
    show("All cells: an arm's median test MAE less the control's", overview(cells))

    is_large = f"model != 'GP' and step == {EARLY} and abs(thesis) > {LARGE}"
    large = cells.query(is_large)
    show(f"Networks at epoch {EARLY}, where the thesis is beyond {LARGE}", cell_rows(large))
    if len(large):
        agree, published = same_sign(large), len(thesis.query(is_large))
        print(f"\nSame sign in {agree} of {len(large)} cells ({agree / len(large):.0%}).", end=" ")
        print(f"The thesis has {published} such cells.")

    last = cells[cells.step == LAST]
    parkinson = last[last.table.str.startswith("park_") & (last.model != "GP")]
    show(f"Networks on the Parkinson tables at epoch {LAST}", cell_rows(parkinson))
    concrete = last[(last.table == "concrete") & (last.model == "GP")]
    show(f"Symbolic regression on concrete at generation {LAST}", cell_rows(concrete))

    if RATE_CONTROL in set(ours.arm):
        rate_control(study, ours, steps)
    failed = study.runs[study.runs.status == "failed"].groupby(CELL[:3]).error
    if len(failed):
        table = failed.agg(runs="size", error="first").reset_index()
        show("Failed runs", table.rename(columns=str.capitalize).to_dict("records"))
    draw(study, options.figures)


if __name__ == "__main__":
    main()
