import numpy as np
import pandas as pd
import pytest

from skgen.study import _reading, read_table

CLEAN = """day,site,mass,price
2024-03-01,Évora,-5.5,1985.25
2024-03-02,Vila Real,0.625,932.5
2024-03-13,Porto,2,1193.75
2024-03-04,Évora,8.25,2963
2024-03-05,Porto,1.5,17.5
"""
X_CLEAN = pd.DataFrame(
    {
        "day": pd.to_datetime([f"2024-03-{day:02}" for day in (1, 2, 13, 4, 5)]),
        "site": ["Évora", "Vila Real", "Porto", "Évora", "Porto"],
        "mass": [-5.5, 0.625, 2, 8.25, 1.5],
    }
)
Y_CLEAN = [1985.25, 932.5, 1193.75, 2963, 17.5]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def day_first(text):
    return pd.Series([text]).str.replace(r"2024-03-(\d\d)", r"\1/03/2024", regex=True)[0]


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("932.5\n", "932.5\n\n,,,\n  \n") + "\n\n",
    "title": "Prices, spring 2024\n\n" + CLEAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "title with semicolons": "Prices, spring\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": EUROPEAN.replace("1985", "1.985").replace("2963", "2.963"),
    "thousands commas": CLEAN.replace("1985.25", '"1,985.25"').replace("2963", '"2,963"'),
    "typographic minus": CLEAN.replace("-5.5", "\u22125.5"),
    "separate accents": CLEAN.replace("É", "E\u0301", 1),
    "day first": day_first(CLEAN),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_result(read, form):
    X, y = read(SAME[form])
    pd.testing.assert_frame_equal(X, X_CLEAN)
    assert (y.name, y.tolist()) == ("price", Y_CLEAN)


REFUSED = {
    r"line 3, column 'mass': '#DIV/0!' is not a number": CLEAN.replace("0.625", "#DIV/0!"),
    r"line 3, column 'mass': 'inf' is not a number": CLEAN.replace("0.625", "inf"),
    r"line 4, column 'mass': 'x'": CLEAN.replace("Évora", '"a\nb"', 1).replace("0.625", "x"),
    r"line 2, column 'a': '1,5 kg' is not a number": "a;y\n1,5 kg;1\n2,5 kg;2\n3 kg;4\n",
    r"line 2, column 'mass': 'kg'": CLEAN.replace("price\n", "price\n,,kg,EUR\n"),
    r"line 2, column 'a': '1,234' may have a decimal": "a;y\n1,234;1\n2,500;2\n3,125;4\n",
    r"line 3, column 'a': '1.234' may have a decimal": "a;y\n987;1\n1.234;2\n3.125;4\n",
    r"'a' has decimal points, but column 'y' has decimal commas": "a;y\n1.5;1,5\n2.5;2,25\n",
    r"line 4, column 'a': '3,5' has another decimal mark": "a;y\n1.5;1\n2.5;2\n3,5;7\n",
    r"line 2, column 'day'.*day or month first": day_first(CLEAN.replace("-13", "-12")),
    r"line 7 is a row of totals": CLEAN + "Total,,6.875,7092\n",
    r"line 7 is a row of totals,": CLEAN + ",,6.875,7092\n",
    r"line 6 has 3 field": CLEAN.removesuffix(",17.5\n"),
    r"found no header": CLEAN.partition("\n")[2],
    r"no header: no line": "NA,1,2\n3,4,5\n6,7,8\n",
    r"Decimal commas need quotes": "a,y\n1,5,2,5\n3,5,4,5\n5,5,6,5\n",
    r"2 columns are named 'mass'": CLEAN.replace("site", "mass"),
    r"column 'y': 'low' is not a number, so .* target": "a,y\n1,low\n2,high\n",
    r"target 'y' has no values": "a,b,y\n1,2,\n2,3,\n",
    r"only one column": "y\n1\n2\n",
    r"no rows of data": "a,y\n",
    r"the file is empty": "",
    r"--encoding cp1252": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_names_the_cause(read, message):
    with pytest.raises(ValueError, match=r"table\.csv: .*" + message):
        read(REFUSED[message])


def test_options_settle_what_is_ambiguous(read):
    text = "a;y\n1,234;1\n2,500;2\n3,125;4\n"
    assert read(text, decimal=",")[0].a.tolist() == [1.234, 2.5, 3.125]
    assert read(text, decimal=".")[0].a.tolist() == [1234, 2500, 3125]
    assert read(text, categorical=["a"])[0].a.tolist() == ["1,234", "2,500", "3,125"]
    for encoding in ("cp1252", "utf-16"):
        pd.testing.assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding)[0], X_CLEAN)


def test_target_by_name(read):
    X, y = read(CLEAN, target="MASS")
    assert (list(X), y.tolist()) == (["day", "site", "price"], X_CLEAN.mass.tolist())
    with pytest.raises(ValueError, match="no column 'cost'; the columns are 'day', 'site'"):
        read(CLEAN, target="cost")


def test_missing_values_and_codes(read):
    X, _ = read("a,land,class,y\nn/a,NA,1st,1\n,ZA,2nd,2\n3,,3rd,5\n")
    np.testing.assert_array_equal(X.a, [np.nan, np.nan, 3])
    assert X.land.fillna("gap").tolist() == ["NA", "ZA", "gap"]
    assert X["class"].tolist() == ["1st", "2nd", "3rd"]


def test_says_what_it_leaves_out(read):
    with pytest.warns(UserWarning, match="1 row.* without a value for 'price'.* line 3"):
        assert read(CLEAN.replace("932.5", ""))[1].tolist() == Y_CLEAN[:1] + Y_CLEAN[2:]
    with pytest.warns(UserWarning, match="first column, which has no name"):
        X, _ = read(X_CLEAN.assign(price=Y_CLEAN).to_csv())
    pd.testing.assert_frame_equal(X, X_CLEAN)


def test_numbers_keep_every_digit(read):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)) * [1e-9, 1, 1e19])
    np.testing.assert_array_equal(np.column_stack(read(table.to_csv(index=False))), table)


def test_refuses_a_file_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(_reading, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="past the limit"):
        read(CLEAN)
