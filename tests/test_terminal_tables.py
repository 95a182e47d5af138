from nightcast.cli.output import show_table


def test_a_table_is_never_cut_and_shows_text_as_it_is(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    rows = [["[red]a[/b] :smile:", "1,234,567,890,123"], ["東京\n\x1b[2J", "-1.500"]]
    show_table(["  [b]series", "forecast"], rows)
    assert capsys.readouterr().out.splitlines() == [
        "    [b]series                  forecast",
        "  [red]a[/b] :smile:  1,234,567,890,123",
        "  東京  [2J                      -1.500",
    ]
