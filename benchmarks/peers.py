"""The other libraries' regressors, at the settings that the benchmarks compare against."""

from typing import Any


def realmlp(seed: int, *, squared: bool = False) -> Any:
    """Make RealMLP-TD on one thread, trained and stopped on the error that is reported."""
    from pytabkit import RealMLP_TD_Regressor

    metrics = {} if squared else {"train_metric_name": "mae", "val_metric_name": "mae"}
    return RealMLP_TD_Regressor(
        device="cpu", n_threads=1, random_state=seed, verbosity=0, **metrics
    )


def operon(seed: int) -> Any:
    """Make Operon on one thread, with constant fitting on."""
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,aq,exp,sin,constant,variable",
        optimizer_iterations=5,
        max_length=50,
        max_evaluations=500_000,
        n_threads=1,
        random_state=seed,
    )


def catboost(seed: int, X: Any, loss: str = "RMSE", **params: Any) -> Any:
    """Make CatBoost at its defaults on one thread, told which columns of `X` are categories."""
    from catboost import CatBoostRegressor

    categories = list(X.select_dtypes("category")) if hasattr(X, "select_dtypes") else []
    return CatBoostRegressor(
        loss_function=loss,
        cat_features=categories,
        random_seed=seed,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        **params,
    )
