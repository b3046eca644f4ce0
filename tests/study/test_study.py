import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgen import CorrectedMLPRegressor, CorrectedSymbolicRegressor, make_standardized_pipeline
from skgen.study import Study, baseline_models, run_study, thesis_models, verdict, with_rate_control
from skgen.study._designs import KERAS_RATES
from skgen.study._findings import amount
from skgen.study._runs import Outcome, _only_records_validation

from .models import ARMS, Probe, make_table

TABLES = {"line": make_table()}


def test_errors_equal_a_literal_run():
    study = run_study(TABLES, {"ridge": Ridge()}, ARMS, seeds=[3, 7])
    assert len(study.runs) == 4
    for run in study.runs.itertuples():
        X, X_test, y, y_test = train_test_split(*make_table(), test_size=0.3, random_state=run.seed)
        model = make_pipeline(StandardScaler(), Ridge(**ARMS[run.arm])).fit(X, y)
        error = abs(model.predict(X_test) - y_test).mean()
        assert (run.test_mae, run.standardized_mae) == pytest.approx((error, error / y.std()))
    assert study.curves.empty


def test_verdicts_are_adjusted_within_a_table():
    arms = {**ARMS, "same": ARMS["light"]}
    study = run_study({**TABLES, "other": make_table(1)}, {"ridge": Ridge()}, arms, seeds=8)
    result = study.compare()
    assert result.verdict.tolist() == ["worse", "unclear"] * 2
    assert result.wilcoxon_p.tolist() == [2 / 2**8, 1] * 2
    assert result.wilcoxon_holm_p.tolist() == [4 / 2**8, 1] * 2
    assert set(study.compare(control="heavy").verdict) == {"better"}
    assert result.holm_p.tolist() == [2 * result.p[0], 1, 2 * result.p[2], 1]
    assert "Is any arm better? Clearly worse: ridge (heavy)." in verdict(study)


def test_the_thesis_protocol_gives_wilcoxons_verdicts():
    few, enough = (
        run_study(TABLES, {"ridge": Ridge()}, ARMS, seeds=n, protocol="thesis") for n in (5, 6)
    )
    assert "too few seeds for a verdict; it takes 6" in verdict(few)
    assert enough.compare().loc[0, ["p", "verdict"]].tolist() == [2 / 2**6, "worse"]


def test_the_answer_comes_first_and_in_the_targets_units():
    X, y = make_table()
    y = pd.Series(1000 * y, name="price")
    models = {"constant": baseline_models()["constant"], "ridge": Ridge()}
    study = run_study({"t": (X, y)}, models, ARMS, seeds=4)
    ridge, constant = (
        float(f"{x:.3g}") for x in study.runs.groupby("arm").test_mae.mean()[["light", "as is"]]
    )
    setting, answer, *lines = verdict(study).splitlines()
    assert setting == "t: predicting price from 3 features, 60 rows, tested on 4 random splits"
    assert answer.startswith(f"Best: ridge, with a mean absolute error (MAE) of {ridge:,.0f} (95%")
    assert [line.split()[:3] for line in lines[3:5]] == [
        ["ridge,", "light", f"{ridge:,.0f}"],
        ["constant", f"{constant:,.0f}", f"{float(f'{constant - ridge:.2g}'):+,.0f}"],
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(48_765.4, "48,800"), (9.996, "10.0"), (-0.00031, "-0.000310"), (2e-9, "2e-09"), (0, "0")],
)
def test_amounts(value, text):
    assert amount(value) == text


def test_arms_share_the_random_state_and_the_noise():
    arms = {"a": {"verbose": 0}, "b": {"n_jobs": 1}}
    model = {"trees": ExtraTreesRegressor(2)}
    clean, noisy = (
        run_study(TABLES, model, arms, seeds=2, noise=n).runs for n in ("clean", "swap")
    )
    assert noisy.test_mae[:2].tolist() == noisy.test_mae[2:].tolist()
    assert (noisy.test_mae != clean.test_mae).all()


def test_noise_spares_the_test_labels():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    study = run_study({"t": (X, X[:, 0])}, {"ridge": Ridge()}, {"a": {}}, seeds=1, noise="gauss")
    assert 0 < study.runs.standardized_mae[0] < 0.05  # noisy test labels would give 0.4


def test_frames_and_own_pipelines():
    X, y = make_table()
    X = pd.DataFrame(X, columns=list("abc")).assign(kind=["u", "v", None] * 20)
    own = make_pipeline(make_column_transformer(("passthrough", ["c"])), Ridge())
    models = {"ridge": Ridge(), "own": (own, {"only": {"ridge__alpha": 2}})}
    runs = run_study({"t": (X, y)}, models, ARMS, seeds=1).runs
    assert runs.arm.tolist() == ["light", "heavy", "only"]
    assert runs.test_mae[0] < runs.test_mae[2] < runs.test_mae[1]


@pytest.mark.filterwarnings("default")
def test_a_category_that_a_split_hides_is_no_warning():
    X, y = make_table()
    X = pd.DataFrame(X, columns=list("abc")).assign(kind=["u", "v"] * 29 + ["rare", "odd"])
    with pytest.warns(UserWarning, match="'rare'"):
        make_standardized_pipeline(Ridge()).fit(X[:58], y[:58]).predict(X)
    assert set(run_study({"t": (X, y)}, {"ridge": Ridge()}, {"a": {}}).runs.warning) == {""}


def test_a_failed_run_is_shown(tmp_path):
    arms = {"light": {}, "frail": {"fault": "raise", "alpha": 50}}
    study = run_study(TABLES, {"probe": Probe(str(tmp_path))}, arms, seeds=4)
    failed = study.runs[study.runs.status == "failed"]
    assert failed[["arm", "seed"]].to_numpy().tolist() == [["frail", 2]]
    assert study.compare().loc[0, ["pairs", "lost"]].tolist() == [3, 1]
    assert "1 run(s) FAILED. RuntimeError: no <b>luck</b>" in verdict(study)


@pytest.mark.filterwarnings("default")
def test_warnings_are_shown_once():
    model = CorrectedSymbolicRegressor(population_size=30, generations=1)
    study = run_study(TABLES, {"gp": model}, {"k=50": {"k_neighbors": 50}}, seeds=3)
    assert verdict(study).count("Warning: k_neighbors=50") == 1
    assert verdict(study).endswith("(3 run(s))")


def test_curves_are_the_history_and_test_rows_do_not_steer():
    network = CorrectedMLPRegressor((4,), epochs=3, random_state=0)
    study = run_study(TABLES, {"net": network}, {"k=5": {"k_neighbors": 5}}, seeds=1)
    X, X_test, y, y_test = train_test_split(*make_table(), test_size=0.3, random_state=0)
    blind = make_standardized_pipeline(network.set_params(k_neighbors=5)).fit(X, y)
    error = abs(blind.predict(X_test) - y_test).mean()
    assert study.runs.test_mae[0] == pytest.approx(error, rel=1e-12)
    assert study.curves.step.tolist() == [1, 2, 3]
    assert study.curves.test_mae[2] == pytest.approx(error, rel=1e-5)
    assert study.curves.standardized_mae[2] == pytest.approx(error / y.std(), rel=1e-5)


def test_test_rows_are_kept_from_models_that_could_act_on_them():
    assert _only_records_validation(make_standardized_pipeline(CorrectedSymbolicRegressor()))
    for model in (
        CorrectedMLPRegressor(early_stopping=True),
        CorrectedMLPRegressor(callbacks=[object()]),
        Ridge(),
    ):
        assert not _only_records_validation(make_standardized_pipeline(model))


def test_a_run_that_ends_early_keeps_its_last_value():
    entries = [{"table": "t", "model": "m", "arm": "a", "seed": i, "key": i} for i in range(3)]
    curves = [[8.0, 6, 4], [2.0], [10.0, 8, 6]]
    outcomes = {i: Outcome(curve[-1], 2, np.array(curve)) for i, curve in enumerate(curves)}
    study = Study({"runs": entries}, outcomes)
    assert study.errors_at(3).tolist() == [2, 1, 3]
    assert study.errors_at(4).isna().all()
    assert study.median_curves()["median"].tolist() == [4, 3, 2]
    assert len(study.curves) == 7


def test_rate_control():
    import keras

    models = with_rate_control(thesis_models())
    assert models["H2"][1]["k=0, 2x rate"] == {"k_neighbors": 0, "learning_rate": 0.02}
    assert models["GP"].max_ratio == np.inf
    for name in KERAS_RATES:
        _, arms = with_rate_control({"n": CorrectedMLPRegressor(optimizer=name)})["n"]
        rate = keras.optimizers.get(name).get_config()["learning_rate"]
        assert arms["k=0, 2x rate"]["learning_rate"] == pytest.approx(2 * rate)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 0}, "seeds"),
        ({"seeds": 2.5}, "seeds"),
        ({"seeds": [1, 1]}, "seeds"),
        ({"seeds": 10**12}, "seeds"),
        ({"noise": "loud"}, "noise"),
        ({"protocol": "bold"}, "protocol"),
        ({"test_size": 30}, "test_size"),
        ({"arms": None}, "Arm 'k=0' does not fit model 'ridge'"),
        ({"tables": {}}, "at least one table"),
        ({"tables": {"t": make_table(n_rows=3)}}, "'t': it has 3 row"),
        ({"tables": {"t": (np.ones((9, 1)), [np.nan] * 9)}}, "'t'.*NaN"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        run_study(**{"tables": TABLES, "models": {"ridge": Ridge()}, "arms": ARMS, **change})
