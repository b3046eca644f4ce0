import tracemalloc
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skgen.study import _files, _layout, read_table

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
    "short years": pd.Series([CLEAN]).str.replace(r"2024-03-(..)", r"3/\1/24", regex=True)[0],
    "plus sign": CLEAN.replace(",2,", ",+2.,"),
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
    r"line 2 is a row of totals": CLEAN.replace("price\n", "price\n,Total,,7092\n"),
    r"line 2 is a row of totals,": CLEAN.replace("price\n", "price\n,All,6.875,7092\n"),
    r"line 7 is a row of totals, not": CLEAN + ",Average,,1418.4\n,Source: us,,\n",
    r"line 7 is a row of totals, not of": CLEAN + ",Soma,1.375,7092\n\n,Source: us,,\n",
    r"line 4 is a row of totals": "a,y\nu,1\nv,5\nNorth total,6\nu,2\nv,9\nSouth total,11\nw,3\n",
    r"line 2, column 'y': '85.000' may have a decimal": "a;y\n1;85.000\n2;416.500\n",
    r"line 2, column 'y': '85.000' may have a": "a\ty\n1\t85.000\n2\t416.500\n",
    r"line 3, column 'a': '13/03/55' may lie in this century": "a,y\n14/03/99,1\n13/03/55,2\n",
    r"line 2, column 'a': '24/03/13' may have its day or year": "a,y\n24/03/13,1\n24/03/14,2\n",
    r"line 3, column 'a': '2024-13-01' is no date": "a,y\n2024-01-13,1\n2024-13-01,2\n",
    r"no header.*give one as --target": "Porto,1995,2003\nFaro,1960,1990\nBeja,2001,2002\n",
    r"line 4 opens a quote": 'y,note\n1,a\n2,b\n3,"never closed\n4,d\n5,e\n',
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
    r"line 4 holds a NUL": CLEAN.replace("Porto", "Por\0to"),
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
    styles = ["1Story", "2Story", "1.5Fin", "2.5Unf"]
    assert read("a,y\n" + "".join(f"{style},1\n" for style in styles))[0].a.tolist() == styles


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
    monkeypatch.setattr(_files, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="past the limit"):
        read(CLEAN)


def test_points_between_commas_are_decimal_points(read):
    assert read("a,y\n1,85.000\n2,416.500\n")[1].tolist() == [85, 416.5]
    assert read("a;y\n1;85.000\n2;416.500\n", decimal=",")[1].tolist() == [85_000, 416_500]


def test_rows_of_data_may_speak_of_totals(read):
    text = "firm,y\nShell,5\nBP,7\nTotal,4\nEni,3\nAverage,9\n"
    assert read(text, categorical=["firm"])[1].tolist() == [5, 7, 4, 3, 9]
    assert len(read(text + "Galp,1\n")[1]) == 6


@pytest.mark.parametrize(
    ("names", "target"), [("2020,2021", None), ("2020,2010", None), ("400,402.5", "402.5")]
)
def test_numbers_as_names(read, names, target):
    X, y = read(f"country,{names}\nPT,1.5,2\nES,3,4\nFR,2020,6\n", target=target)
    assert ([*X, y.name], y.tolist()) == (["country", *names.split(",")], [2, 4, 6])


@pytest.mark.parametrize("row", [0, 30_000])
def test_a_long_quoted_cell_early_or_late(read, row):
    cell, lines = "word, " * 40_000 + "\nend", ["short,1"] * 30_001
    lines[row] = f'"{cell}",2'
    X, y = read("\n".join(["note,y", *lines]))
    assert (X.note[row], y[row], len(y)) == (cell, 2, 30_001)


def test_batches_change_nothing(read, monkeypatch):
    monkeypatch.setattr(_layout, "BATCH_CELLS", 1)
    monkeypatch.setattr(_layout, "BATCH_ROWS", 2)
    pd.testing.assert_frame_equal(read(CLEAN)[0], X_CLEAN)
    with pytest.raises(ValueError, match="line 6, column 'mass': 'x'"):
        read(CLEAN.replace("1.5", "x"))


def test_cells_are_never_all_python_strings(read, monkeypatch):
    monkeypatch.setattr(_layout, "BATCH_CELLS", 2_000)
    table = pd.DataFrame(np.random.default_rng(0).uniform(size=(5_000, 20)).round(6))
    content = table.add_prefix("x").to_csv(index=False).encode()
    read(CLEAN)  # imports
    tracemalloc.start()
    try:
        read(content)
        assert tracemalloc.get_traced_memory()[1] < 30 * table.size  # a string takes over 50 bytes
    finally:
        tracemalloc.stop()


def workbook(folder, *rows, sheets=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for title in sheets:
        book.create_sheet(title)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_gives_the_clean_result(tmp_path, decimal):
    rows = X_CLEAN.assign(price=Y_CLEAN).to_numpy().tolist()
    path = workbook(tmp_path, ["Prices"], [], [*X_CLEAN, "price"], *rows, sheets=["Notes"])
    with pytest.warns(UserWarning, match="only the first sheet, 'Sheet'"):
        X, y = read_table(path, decimal=decimal)
    pd.testing.assert_frame_equal(X, X_CLEAN)
    assert y.tolist() == Y_CLEAN


def test_a_workbooks_numbers_are_never_in_doubt(tmp_path):
    path = workbook(tmp_path, ["y", "a"], [1.234, 1e-7], [987], [3.125, 1e22])
    X, y = read_table(path, "y")
    np.testing.assert_array_equal([y, X.a], [[1.234, 987, 3.125], [1e-7, np.nan, 1e22]])


def test_a_workbook_is_checked_like_text(tmp_path):
    with pytest.raises(ValueError, match="line 3, column 'a': '#DIV/0!' is not a number"):
        read_table(workbook(tmp_path, ["a", "y"], [1, 2], ["#DIV/0!", 3], [4, 5]))
    with pytest.raises(ValueError, match="line 4 is a row of totals"):
        read_table(workbook(tmp_path, ["a", "y"], [1, 2], [4, 5], ["Total", 7]))


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    table = X_CLEAN.assign(price=[Decimal(str(price)) for price in Y_CLEAN])
    table.set_index("day").to_parquet(path := tmp_path / "table.parquet")
    X, y = read_table(path)
    pd.testing.assert_frame_equal(X, X_CLEAN)
    assert (y.dtype, y.tolist()) == (np.float64, Y_CLEAN)
    assert read_table(path, categorical=["mass"])[0].mass[0] == "-5.5"
    with pytest.raises(ValueError, match="column 'site': 'Évora' is not a number"):
        read_table(path, "site")
    pd.DataFrame({"a": [[1], [2]], "y": [1, 2]}).to_parquet(path)
    with pytest.raises(ValueError, match="column 'a' holds list"):
        read_table(path)


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "no .xlsx"), ("t.parquet", "Parquet")])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, message):
    (tmp_path / name).write_text(CLEAN, "utf-8")
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read_table(tmp_path / name)
