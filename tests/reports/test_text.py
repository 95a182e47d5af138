import pandas as pd
import pytest

from nightcast.reports.formats import abbreviated, figures, moments
from nightcast.reports.lettering import lettered


@pytest.mark.parametrize(
    ("name", "drawn"),
    [
        ("Cafe\u0301", "Café"),
        ("Продажи", "Продажи"),
        ("$x$", "$x$"),
        ("매출", "Value"),
        ("מכירות", "Value"),
        ("a\nb", "a b"),
    ],
)
def test_a_plot_carries_only_names_that_it_can_draw(name, drawn):
    assert lettered(name, "Value") == drawn


def test_numbers_keep_at_least_four_digits():
    assert figures([123456.7, -1234.5, 2, 0.0004, None]) == ["123,457", "-1234.50", "2.000", "0.0004000", "–"]


def test_close_ticks_on_a_high_level_differ():
    assert [abbreviated(v) for v in (1e9, 1e9 + 500, -250_000, 0)] == ["1B", "1.0000005B", "−250k", "0"]


def test_times_show_the_clock_only_where_one_needs_it():
    assert moments(pd.to_datetime(["2024-01-01", "2024-01-02"])) == ["2024-01-01", "2024-01-02"]
    assert moments(pd.date_range("2024-01-01", periods=2, freq="30min")) == [
        "2024-01-01 00:00",
        "2024-01-01 00:30",
    ]
