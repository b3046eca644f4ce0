"""What a column is read as, whatever its spelling and whatever rows come with it."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from skgen import Standardizer
from skgen._tables.columns import as_table
from skgen._tables.reader import Reader

from ..estimators import mixed_table

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.round(np.random.default_rng(0).uniform(-3000, 3000, 80), 2)
DAYS = pd.Series(pd.date_range("2020-01-01", periods=50))


def table(column):
    return pd.DataFrame({"a": column})


def reader_of(column):
    return Reader.fit(as_table(table(column)), ["a"], np.ones(len(column)))


def cells(column, fitted_on=None):
    return reader_of(column if fitted_on is None else fitted_on).read(as_table(table(column)))


def test_plain_numbers_are_not_copied():
    X = np.array([[1.0, np.nan], [2.0, 3.0]])
    assert Reader.fit(as_table(X), None, np.ones(2)).read(as_table(X)).numbers is X


def test_codes_go_by_frequency_and_a_value_of_one_row_has_none():
    found = cells(["b", "a", "a", "a", None, None, None, None, "b", "once"])
    assert found.codes.dtype == np.int32
    assert found.codes[:, 0].tolist() == [2, 1, 1, 1, 0, 0, 0, 0, 2, -1]
    assert found.n_levels.tolist() == [3]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{:,.2f}".format,
        "${:,.2f}".format,
        lambda v: f"{'-' * int(v < 0)}US${abs(v)}",
        "{}%".format,
        lambda v: f"(${-v:,})" if v < 0 else f"${v:,}",
        " {} kg".format,
        lambda v: f"{v:_.2f} €".replace(".", ",").replace("_", "."),
        lambda v: f"{v:_.2f}".replace("_", " "),
    ],
)
def test_text_that_spells_numbers(spell):
    assert_array_equal(cells([spell(v) for v in VALUES]).numbers[:, 0], VALUES)


def test_a_comma_before_three_digits_groups_thousands():
    assert cells(["1,234", "1,12,500", "999"]).numbers[:, 0].tolist() == [1234, 112500, 999]


@pytest.mark.parametrize("word", ["?", "", "N/A", "unknown"])
@pytest.mark.parametrize("spell", [str, float])
def test_gap_words_among_numbers(word, spell):
    gaps = np.arange(80) % 4 == 0
    column = [word if gap else spell(v) for v, gap in zip(VALUES, gaps, strict=True)]
    assert_array_equal(cells(column).numbers[:, 0], np.where(gaps, np.nan, VALUES))


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        ([f"{i:05}" for i in range(2100, 2300)] * 2, "category"),
        ([str(i) for i in range(90100, 90300)] * 5, "category"),
        ([*map(str, range(1, 12)), "12+"] * 5, "category"),
        (["2WD", "4WD"] * 5, "category"),
        (["Jan", "May"] * 5, "category"),
        (pd.Categorical(["1", "2"] * 5), "category"),
        ([str(year) for year in range(1990, 2020)], "number"),
        (["08:30", "17:45"], "duration"),
    ],
)
def test_kinds_of_text(column, kind):
    assert reader_of(column).kinds == [kind]


def test_repeated_whole_numbers_as_text_are_numbers_and_categories():
    found = cells(["7", "7", "20", "100"] * 4)
    assert found.numbers[:4, 0].tolist() == [7, 7, 20, 100]
    assert found.codes[:4, 0].tolist() == [0, 0, 2, 1]


@pytest.mark.parametrize(
    "column",
    [
        *(DAYS.dt.strftime(f) for f in ("%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d")),
        DAYS.dt.strftime("%Y/%m/%d %H:%M"),
        DAYS.dt.to_period("D"),
        DAYS.dt.date,
        DAYS.astype("M8[s]"),
    ],
)
def test_dates_in_any_spelling(column):
    expected = np.column_stack([18262 + np.arange(50), DAYS.dt.day_of_week])
    assert_array_equal(cells(column).numbers, expected)
    assert_array_equal(cells(DAYS, fitted_on=column).numbers, expected)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%B %Y", "%m/%Y", "%YQ%q", "%Y-Q%q"])
def test_months_and_quarters_as_text(spelling):
    periods = pd.period_range("2001-01", periods=9, freq="3M").repeat(5)
    assert_array_equal(cells(periods.strftime(spelling)).numbers, cells(periods).numbers)


def test_numbers_in_several_units_warn():
    with pytest.warns(UserWarning, match=r"'a' holds numbers in the units \['g', 'kg'\]"):
        reader_of([f"{i // 2} {'g' if i < 40 else 'kg'}" for i in range(80)])


def test_calendar_parts_are_those_of_the_local_clock():
    times = pd.Series(pd.date_range("1969-06-01", periods=900, freq="1057min", tz="Europe/Paris"))
    reader, found = reader_of(times), cells(times.dt.tz_convert("Asia/Tokyo"), fitted_on=times)
    parts = [times.dt.hour + times.dt.minute / 60, times.dt.day_of_week, times.dt.day]
    assert_allclose(found.numbers[:, 1:], np.column_stack([*parts, times.dt.day_of_year]))
    assert reader.periods.tolist() == [0, 24, 7, 31, 365.25]
    assert reader.category_names(["a"]) == ["a_hour", "a_weekday", "a_month"]
    for names, codes, text in zip(reader.levels, found.codes.T, ["%H", "%a", "%b"], strict=True):
        assert_array_equal(np.array(names)[codes], times.dt.strftime(text))


@pytest.mark.parametrize(
    ("periods", "freq", "parts"),
    [
        (10, "50D", []),
        (100, "10min", []),
        (100, "h", ["a_hour"]),
        (365, "D", ["a_weekday", "a_day_of_month"]),
        (100, "W", ["a_day_of_year"]),
        (50, "MS", ["a_day_of_year"]),
        (50, "YS", []),
    ],
)
def test_parts_follow_the_span_and_the_resolution(periods, freq, parts):
    reader = reader_of(pd.date_range("2020-01-01", periods=periods, freq=freq))
    assert reader.number_names(["a"]) == ["a", *parts]


def test_times_of_the_day_have_an_hour():
    found = cells([datetime.time(hour, 30) for hour in range(24)] * 2)
    assert_allclose(found.numbers[:24], (np.arange(24)[:, None] + 0.5) / [24, 1])
    assert found.n_levels.tolist() == [24]


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["01", "02"], [1, 2]),
        (["01", "02"], [1.0, 2.0]),
        (pd.Categorical([1, 2]), ["01", "2.0"]),
        (pd.Categorical([0.1, 0.7]), np.float32([0.1, 0.7])),
        (pd.Categorical([0.1, 0.7]), np.float32([0.1, 0.7]).astype(float)),
        (pd.Categorical(np.float32([0.1, 0.7])), [0.1, 0.7]),
        (pd.Categorical([False, True]), [False, True]),
        (["FALSE", "TRUE", "unknown"], [False, True]),
        ([False, True, "unknown"], [False, True]),
        (["WD ", "X"], ["WD", " X"]),
    ],
)
def test_a_category_is_the_same_in_any_dtype(fitted, later):
    assert cells(later, fitted_on=pd.Series(fitted).repeat(2)).codes[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("fitted", "later", "cause"),
    [
        ([1.0, 2.0], [1, np.inf], "'a' of X contains infinity"),
        ([1.0, 2.0], ["1", "x"], "'a' holds numbers, but has 'x' in row 1"),
        ([1.0, 2.0], DAYS, "now a date"),
        (["$1", "$2"], ["€1"], "has '€1' in row 0"),
        (["01", "001"] * 2, [1], "could be any of the categories"),
        (DAYS.dt.tz_localize("Asia/Tokyo"), DAYS, "had a time zone at fit, but now have none"),
        (DAYS, ["2020-01-01T00:00+09:00"], "had no time zone at fit, but now have one"),
        (DAYS, ["2020-01-01T00:00Z", "2020-01-01"], "both with and without a time zone"),
        (None, [*map(str, VALUES), "12O"], "'a' holds numbers, but has '12O' in row 80"),
        (None, ["01/02/2020", "03/04/2020"], r"'a' holds dates .* pandas\.to_datetime"),
        (None, ["01/31/20", "03/14/20"], r"'a' holds dates .* pandas\.to_datetime"),
    ],
)
def test_bad_column_is_named(fitted, later, cause):
    with pytest.raises(ValueError, match=cause):
        cells(later, fitted_on=fitted)


def test_new_categories_warn_once_and_new_identifiers_do_not():
    frame = pd.DataFrame({"clarity": ["VVS2", "SI1"] * 200, "cut": ["good", "fair"] * 200})
    frame["shop"] = [f"shop {i % 100}" for i in range(400)]
    step = Standardizer().fit(frame)
    step.transform(frame.assign(shop="shop 1234", cut=None))
    with pytest.warns(UserWarning, match="not seen at fit") as caught:
        step.transform(frame.assign(clarity="vvs2", cut="ideal", shop="Shop 7"))
    (message,) = (str(warning.message) for warning in caught)
    for part in "'clarity' has ['vvs2']", "'cut' has ['ideal']", "'shop' has ['Shop 7']":
        assert part in message


@pytest.mark.parametrize("dtype", [float, object, "string", "category"])
def test_column_that_was_empty_is_ignored(dtype):
    frame = pd.DataFrame({"x": VALUES, "a": pd.Series([None] * 80, dtype=dtype)})
    step = Standardizer().fit(frame)
    assert_array_equal(step.transform(frame.assign(a="late")), step.transform(frame))


def test_other_containers_and_single_rows_give_the_same_rows():
    frame, y = mixed_table()
    step = Standardizer().fit(frame, y)
    expected = step.transform(frame)
    dates = [None if pd.isna(day) else datetime.date(*day.timetuple()[:3]) for day in frame["day"]]
    for other in [
        frame.assign(grade=frame["grade"].astype(float), city=frame["city"].astype("category")),
        frame.assign(day=dates, sold=frame["sold"].astype(object)),
        frame.astype(object),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(frame.assign(grade=frame["grade"].astype(str).astype("category"))),
    ]:
        assert_array_equal(step.transform(other), expected)
    for row in range(8):
        assert_array_equal(
            step.transform(pd.DataFrame([frame.iloc[row].to_dict()]))[0], expected[row]
        )


def test_polars_keeps_zones_and_categories():
    frame = pd.DataFrame(
        {"a": DAYS.dt.tz_localize("Asia/Tokyo"), "b": pd.Categorical(["1", "2"] * 25)}
    )
    expected = Standardizer().fit_transform(frame)
    assert_array_equal(Standardizer().fit_transform(pl.from_pandas(frame)), expected)


def test_list_of_mixed_rows_keeps_its_numbers():
    result = Standardizer().fit_transform([[1.0, "a"], [2.0, "a"], [3.0, "b"], [6.0, "b"]])
    assert_allclose(result[:, :1], StandardScaler().fit_transform([[1], [2], [3], [6]]))
