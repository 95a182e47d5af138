"""What a workbook shows is what is read."""

import datetime
import io

import openpyxl
import pytest

from nightcast.schemas.layout import Layout


def workbook(number_format="General", **sheets):
    """Each sheet is given as its state and its values. The table starts at B3."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, (state, values) in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = state
        if values:
            sheet["B3"], sheet["C3"] = "date", "y"
        for day, value in enumerate(values, 1):
            sheet.cell(3 + day, 2, datetime.date(2024, 1, day))
            sheet.cell(3 + day, 3, value).number_format = number_format
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("number_format", ["0%", "0.00%", "0.0%", "#,##0.0 %;[Red]-#,##0.0 %"])
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_percentage_is_the_same_number_as_in_a_csv(read, number_format, decimal):
    content = workbook(number_format, Data=("visible", [0.015, 0.07, None, -0.01234, 1, "2%"]))
    shown = ["1.5%", "7%", "", "-1.234%", "100%", "2%"]
    text = "date,y\n" + "".join(f"2024-01-0{day},{cell}\n" for day, cell in enumerate(shown, 1))
    assert read(content, decimal=decimal)["y"] == read(text)["y"] == [1.5, 7, None, -1.234, 100, 2]


@pytest.mark.parametrize("number_format", ['0.0"%"', r"0.0\%", "0.0_%"])
def test_a_percent_sign_that_is_only_a_label_multiplies_nothing(read, number_format):
    assert read(workbook(number_format, Data=("visible", [1.5, 7, 2])))["y"] == [1.5, 7, 2]


def test_a_model_that_learned_fractions_is_still_given_fractions(read):
    content = workbook("0%", Data=("visible", [0.015, 0.07, 0.02]))
    layout = read(content).layout
    assert read(content, layout)["y"] == [1.5, 7, 2]
    older = Layout.model_validate(layout.model_dump(exclude={"tables": {"data": {"percent_as_shown"}}}))
    assert read(content, older)["y"] == [0.015, 0.07, 0.02]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
@pytest.mark.parametrize("length", [4, 30])
def test_a_hidden_sheet_is_read_only_when_it_is_named(read, refusal, state, length):
    old = (state, [9] * length)
    content = workbook(Now=("visible", [1, 2, 3]), Old=old)
    result = read(content)
    assert result["y"] == [1, 2, 3] and 'Hidden, and not read: "Old"' in result.notes
    assert read(content, sheet="old")["y"] == [9] * length
    assert 'only the hidden sheet "Old"' in refusal(workbook(Cover=("visible", []), Old=old))
