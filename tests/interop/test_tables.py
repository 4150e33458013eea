import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from priorreg.data import as_dataset
from priorreg.errors import InputError
from priorreg.interop.tables import read_table, select, write_csv

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells:DeprecationWarning")

CLEAN = "site,x,y\nMálaga,1.5,10\nOslo,-2.25,20.5\nOslo,3,30\nMálaga,4,40\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def load(path, **options):
    return as_dataset(*select(read_table(path, **options), "y"), classes=False)


def assert_clean(data):
    assert data.columns.feature_names == ("site=Oslo", "x")
    assert_array_equal(data.X, [[0, 1.5], [1, -2.25], [1, 3], [0, 4]])
    assert_array_equal(data.y, [10, 20.5, 30, 40])


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "padded decimal commas": EUROPEAN.replace(";", " ; "),
    "byte-order mark": "\ufeff" + CLEAN.replace("site", '"site"'),
    "byte-order mark after an empty line": "\n\ufeff\n" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "trailing separator on the header only": CLEAN.replace("y\n", "y,\n"),
    "decomposed accent": CLEAN.replace("á", "a\u0301", 1),
    "Windows text": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Survey\n\n" + CLEAN,
    "title in a spreadsheet's cell": "Survey;;\nExported:;today;\nRows:;4;\n" + EUROPEAN,
    "title with more commas than the table": "Survey of a, b, c, and d\n" + CLEAN,
    "comments": "# made by a, b, c\n# 1, 2, 3\n" + CLEAN,
    "separator named for Excel": "sep=:\n" + CLEAN.replace(",", ":"),
    "labels in another case": CLEAN.replace("Oslo,3", "OSLO,3"),
    "names in another case": CLEAN.replace(",y", ",Y"),
    "percent signs": CLEAN.replace("0\n", "0%\n").replace("20.5", "20.5 %"),
    "money": "site;x;y\nMálaga;1,50 €;10\nOslo;(2,25 €);20,5\nOslo;3,00 €;30\nMálaga;4,00 €;40\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "empty column": CLEAN.replace("\n", ",\n").replace("y,", "y,notes"),
    "pandas' index": FRAME.to_csv(),
    "row numbers": FRAME.assign(ID=[7, 2, 9, 4]).to_csv(index=False),
    "sums": CLEAN + "Gesamt,6.25,100.5\n",
    "sums of one column": CLEAN + ",,100.5\n",
    "sums with their label among numbers": CLEAN + ",Σ,100.5\n",
    "sums and rounded means": EUROPEAN + "\nSumme;6,25;100,5\nMittel;1,56;25,1\n",
}


@pytest.mark.parametrize("case", SAME)
def test_saved_another_way_reads_the_same(save, case):
    assert_clean(load(save(SAME[case])))


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("Survey,of,sites\n" + CLEAN, "skip_rows=1", {"skip_rows": 1}),
        (CLEAN.replace(",", " "), "one column.*`delimiter`", {"delimiter": " "}),
        (CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'), "'1,5'.*`decimal`", {"decimal": ","}),
        (CLEAN.encode("utf-32"), "`encoding`", {"encoding": "utf-32"}),
    ],
)
def test_the_option_that_a_message_names_fixes_the_file(save, content, message, options):
    with pytest.raises(InputError, match=message):
        load(save(content))
    assert_clean(load(save(content), **options))


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_three_digits_after_a_mark_are_not_guessed_at(save, mark, other):
    path = save("x;y\n1.250;1\n2.500;2\n".replace(".", mark))
    with pytest.raises(InputError, match=f"'1{mark}250'.*thousands.*`decimal`"):
        load(path)
    assert_array_equal(load(path, decimal=other).X, [[1250], [2500]])
    assert_array_equal(load(path, decimal=mark).X, [[1.25], [2.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("site,x,y\n", "no rows"),
        (CLEAN.replace("Oslo,3", "\n\nOslo,"), r"'x' has a missing.*row 3 \(file line 6\)"),
        (CLEAN.replace("Oslo,3", "NA ,3"), "'site' has a missing.*file line 4"),
        (EUROPEAN.replace(";3;", ";lost;"), "'lost'.*file line 4"),
        (CLEAN.replace(",30", ",30%"), "'30%'.*file line 4.*one unit"),
        (CLEAN.replace("1.5", "1,5"), "Line 2 has 4 field"),
        (CLEAN.replace("Oslo,3,", "3,"), "Line 4 has 2 field"),
        (CLEAN.replace("Oslo,3", '"Oslo,3'), "line 4.*quotation"),
        (CLEAN + "Total,7,90\n", "file line 6.*summary"),
        (CLEAN + CLEAN, "'x'.*file line 6"),
        (CLEAN.replace(",y", ",yy"), "Did you mean 'yy'"),
        (CLEAN.replace("site", "x"), "'x' is duplicated"),
        (CLEAN.split("\n", 1)[1], "add a row of column names"),
        (FRAME.set_axis([1.5, 2, 2, 1]).to_csv(), "no name.*unnamed_1"),
        ("y\n1\n2\n", "No feature"),
    ],
)
def test_a_faulty_file_gets_a_message_with_its_line(save, content, message):
    with pytest.raises(InputError, match=message):
        load(save(content))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.xls", "t.ods", "t.parquet"])
def test_damaged_and_absent_files(save, tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / name)
    with pytest.raises(InputError, match=name):
        read_table(save(b"PK\x03\x04\x00\xff damaged", name))


@pytest.mark.parametrize("option", [{"encoding": "x"}, {"delimiter": ";;"}, {"decimal": ";"}, {"skip_rows": -1}])
def test_bad_options_are_named(save, option):
    with pytest.raises(InputError, match=f"{next(iter(option))} is"):
        read_table(save(CLEAN), **option)


def test_lines_are_counted_through_quoted_breaks_and_empty_rows(save):
    frame = read_table(save('\nnote,y\n"a\n\nb",1\n\n,\nNone,2\n'))
    assert frame.to_dict("index") == {3: {"note": "a\n\nb", "y": 1}, 8: {"note": "None", "y": 2}}


def test_any_text_gives_a_table_or_a_message(save):
    @settings(max_examples=150)
    @given(st.lists(st.sampled_from([*',,;\n\n\r\t" ', "1", "2.5", "a", "y", "NA"])).map("".join))
    def check(body):
        try:
            frame = read_table(save("x,y\n1,2\n" + body), delimiter=",")
        except InputError:
            return
        rows = csv.reader(io.StringIO(body, newline=None), skipinitialspace=True)
        assert len(frame) == 1 + sum(any(cell.strip() for cell in row) for row in rows)

    check()


def test_parquet_and_excel(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    assert_clean(load(tmp_path / "t.parquet"))
    FRAME.rename(columns={"x": " x "}).to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    data = load(tmp_path / "t.xlsx")
    assert_clean(data)
    assert data.row_labels.tolist() == [4, 5, 6, 7]


def test_sheets_titles_and_rows_of_a_workbook(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.replace(3, np.nan).to_excel(book, sheet_name="Draft", index=False)
        FRAME.astype(str).to_excel(book, sheet_name="Final", index=False, startrow=2)
        book.sheets["Final"]["A1"] = "Survey"
    for sheet, message in [
        (None, "'Draft', 'Final'.*`sheet`"),
        ("final", "Did you mean 'Final'"),
        ("Draft", "'x' has a missing.*sheet row 4"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, sheet=sheet)
    assert_clean(load(path, sheet="Final"))


def test_a_workbook_with_notes_totals_and_numbers_typed_as_text(tmp_path):
    cells = FRAME.astype(object).replace({-2.25: "-2,25", 40: "40,0"})
    cells.loc[4] = ["Gesamt", 6.25, 100.5]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame(["From the 2024 survey", "Ask before sharing"]).to_excel(book, sheet_name="Notes", index=False)
        cells.to_excel(book, sheet_name="Data", index=False)
    assert_clean(load(tmp_path / "t.xlsx"))


@pytest.mark.parametrize(
    "content",
    [
        'x,y\n"1,250",1\n980,2\n"-1,234,567",4\n',
        "x;y\n1.250;1,0\n980;2\n-1.234.567;4\n",
        "x;y\n1\u202f250,0;1\n980;2\n-1\u00a0234\u00a0567;4\n",
        "x;y\nCHF 1'250.00;1\nCHF 980;2\nCHF -1'234'567;4\n",
        "x\ty\n$1,250\t1\n$980\t2\n-$1,234,567\t4\n",
    ],
)
def test_thousands_separators(save, content):
    assert_array_equal(load(save(content)).X, [[1250], [980], [-1234567]])


@pytest.mark.parametrize("word", ["Ångström", "Крым", "東京", "µ ℃ № ½", "👩‍🔧", "ÀÉÎÕÜ€", "ł"])
def test_utf8_is_never_taken_for_windows_text(save, word):
    assert read_table(save(f"site,y\n{word},1\n{word},2\n")).site.tolist() == [word, word]


def test_codes_keep_their_spelling(save):
    codes = ["01", "1", "1.1", "1.10", "1.2"]
    path = save("code,part,y\n" + "".join(f"{code},{code[-4:].lstrip('0')},{i}\n" for i, code in enumerate(codes * 4)))
    X, y = select(read_table(path), "y", categories=["part"])
    assert as_dataset(X, y, classes=False).columns.levels == (tuple(codes), tuple(codes[1:]))
    assert read_table(save("code,y\n01,1\n1.10,2\n"), labels=["code"]).code.tolist() == ["01", "1.10"]


def test_ordinary_last_rows_are_not_taken_for_totals(save):
    rng = np.random.default_rng(0)
    tables = [pd.DataFrame(rng.integers(0, 4, (rng.integers(3, 9), 2))) for _ in range(60)]
    tables += [
        pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]}),
        pd.DataFrame({"x": [-1, 1, -1, 1, 0], "y": [1, 5, 2, 4, 3]}),
    ]
    assert [len(read_table(save(table.to_csv(index=False)))) for table in tables] == list(map(len, tables))


def test_row_numbers_are_features_only_if_listed_or_named_as_something_else():
    frame = pd.DataFrame(
        {name: [1, 2, 3, 4] for name in ("id", "patientId", "Row No.", "year", "week_no", "acid", "y")}
    )
    frame = frame.assign(shop_id=[1, 1, 2, 2], price_index=[100, 104, 99, 120])
    assert list(select(frame, "y")[0]) == ["year", "week_no", "acid", "shop_id", "price_index"]
    assert list(select(frame, "y", features=["id"])[0]) == ["id"]


def test_select():
    assert list(select(FRAME, "y", features=["x", " site"])[0]) == ["x", "site"]
    X, y = select(FRAME, "y", drop=["site"], categories=["x"])
    assert as_dataset(X, y, classes=False).columns.feature_names == ("x=-2.25", "x=1.5", "x=3", "x=4")
    assert FRAME["x"].dtype == float
    for option in ("features", "drop", "categories"):
        with pytest.raises(InputError, match="no column 'sight'. Did you mean 'site'"):
            select(FRAME, "y", **{option: ["sight"]})
    with pytest.raises(InputError, match="also listed as a feature"):
        select(FRAME, "y", features=["x", "y"])


def test_written_text_stays_text_and_numbers_stay_numbers():
    labels = ["=1+1", "+a", "-b", "@c", " =d", "e\r=f", "plain"]
    frame = pd.DataFrame({"=name": labels, "class": pd.Categorical(labels), "-x": -0.1, "mixed": [-3, *labels[1:]]})
    before, stream = frame.copy(), io.StringIO()
    write_csv(frame, stream)
    header, *rows = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert header == ["'=name", "class", "'-x", "mixed"]
    assert rows[0] == ["'=1+1", "'=1+1", "-0.1", "-3"]
    assert [row[0] for row in rows[1:]] == ["'+a", "'-b", "'@c", "' =d", "e\n=f", "plain"]
    pd.testing.assert_frame_equal(frame, before)
