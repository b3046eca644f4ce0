import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

from skgen import CorrectedSymbolicRegressor, Standardizer

from .estimators import NAMES, quick

pytestmark = pytest.mark.filterwarnings("ignore:k_neighbors=")
INSTANCES = [quick(name) for name in NAMES] + [Standardizer()]


def expected_failures(estimator):
    # The genetic search tunes no constant, so it ends in the same program either way.
    if isinstance(estimator, Standardizer | CorrectedSymbolicRegressor):
        return {}
    reason = "Copies of a row are each other's neighbours, so they differ from one weighted row."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(INSTANCES, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", INSTANCES, ids=lambda estimator: type(estimator).__name__)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_standardizer_names_its_output():
    check_transformer_get_feature_names_out_pandas("Standardizer", Standardizer())
    check_set_output_transform_pandas("Standardizer", Standardizer())
