from beamtwin.analysis import Results


def results(scores):
    rows = [
        {"model": model, "test_frames": 259}
        | {key + end: 10.0 * place + number for number, key in enumerate(scores) for end in ("", "_low", "_high")}
        for place, model in enumerate(("beamnet", "power-kernel-position", "波束"), 1)
    ]
    return Results("Title", rows, ["model", *scores, "test_frames"])


def test_a_wide_table_fits_120_letters_and_keeps_every_cell_beside_its_name():
    wide = results([f"top{k}" for k in range(1, 10)])
    lines = str(wide).splitlines()
    assert max(map(len, lines)) <= 120
    assert lines[-1] == "In every row: test_frames 259."
    for name, *cells, _ in wide.cells()[1]:
        own = [line for line in lines if line.startswith(name)]
        assert len(own) == 2
        assert [cell for line in own for cell in map(str.strip, line.split("  ")[1:]) if cell] == cells


def test_a_narrow_table_is_whole_and_its_columns_line_up():
    assert str(results(["top1"])).splitlines()[2:] == [
        "model                  top1               test_frames",
        "─" * 53,
        "beamnet                10.0 [10.0, 10.0]  259",
        "power-kernel-position  20.0 [20.0, 20.0]  259",
        "波束                   30.0 [30.0, 30.0]  259",
    ]
