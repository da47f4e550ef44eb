"""Tables and labels as scopes, people and spreadsheets save them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fobos import InputError
from fobos.store.labels import read_labels
from tests.store.test_formats import read

VOLTS = np.random.default_rng(1).normal(size=(10, 12)).round(4)
STYLES = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
        "title": st.sampled_from(["", "Board 3, second try\n", "2024\n\n", "# by hand\nsep=;\n"]),
        "start": st.sampled_from(["", "\ufeff"]),
        "end": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
        "quote": st.sampled_from(["", '"']),
        "margin": st.sampled_from([[], [""]]),
        "tail": st.sampled_from([[], ["", ""]]),
    }
)


def saved(folder, rows, marks, title, start, end, quote, margin, tail):
    def text(cell):
        return quote + (cell if isinstance(cell, str) else str(cell).replace(".", marks[1])) + quote

    lines = [marks[0].join([*margin, *map(text, row), *tail]) + "\n" for row in rows]
    (folder / "a.csv").write_bytes((start + title + "".join(lines)).replace("\n", end).encode())
    return folder / "a.csv"


@given(
    STYLES,
    st.sampled_from([("Time", 1), ("Time (ms)", 1e3), ("t [µs]", 1e6), ("time_ns", 1e9)]),
    st.sampled_from([("CH2", 1), ("CH2 (mV)", 1e3), ("CH2 [V]", 1)]),
)
def test_a_scopes_export_reads_the_same_in_any_style(tmp_path_factory, style, time, unit):
    rows = [[n * 2e-6 * time[1], 3.3, value * unit[1]] for n, value in enumerate(VOLTS[0].tolist())]
    path = saved(tmp_path_factory.mktemp("csv"), [[time[0], "CH1", unit[0]], *rows], **style)
    source, traces = read(path, channel="2")
    np.testing.assert_allclose(traces, VOLTS[:1], rtol=1e-14)
    assert source.sample_rate_hz == 5e5


@given(
    STYLES,
    st.sampled_from(
        [
            VOLTS.tolist(),
            [[f"s{n}" for n in range(12)], *VOLTS.tolist()],
            [[*range(12)], *VOLTS.tolist()],
            [["trace", *range(12)], *([n, *row] for n, row in enumerate(VOLTS.tolist()))],
            [[f"trace {n}" for n in range(10)], *VOLTS.T.tolist()],
            [[n * 1e-6, *column] for n, column in enumerate(VOLTS.T.tolist())],
        ]
    ),
)
def test_a_matrix_reads_the_same_in_any_style(tmp_path_factory, style, rows):
    path = saved(tmp_path_factory.mktemp("csv"), rows, **style)
    np.testing.assert_array_equal(read(path)[1], VOLTS)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("0.5\n-1\n", {}, [[0.5, -1]]),
        ("volts;\n0,5;\n-1,25;\n", {}, [[0.5, -1.25]]),
        ("1.5 2\n3  4\n", {}, [[1.5, 2], [3, 4]]),
        ("1.5 2\n3  4\n", {"transpose": True}, [[1.5, 3], [2, 4]]),
        (",0,1,2\n0,7,5,9\n1,4,8,6\n", {}, [[7, 5, 9], [4, 8, 6]]),
        ("v,time\n5,0.1\n6,0.2\n", {}, [[5, 6]]),
        ("# time (ms) U (mV)\n0.1 500\n0.2 250\n", {}, [[0.5, 0.25]]),
        ("Time,CH1 (mV)\nms,-\n0.1,500\n0.2,250\n", {}, [[0.5, 0.25]]),
        ("a,b,label\n7,5,1\n4,8,0\n", {}, [[7, 5], [4, 8]]),
        ("0,1,label\n7,5,1\n4,8,0\n", {}, [[7, 5], [4, 8]]),
        ("time,v\n0.1,5\n0.1,6\n0.2,4\n", {"rate_is_given": True}, [[5, 6, 4]]),
    ],
)
def test_small_tables(tmp_path, text, options, expected):
    (tmp_path / "a.csv").write_text(text)
    assert read(tmp_path / "a.csv", **options)[1].tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,v\n0,1\n".encode("utf-16"), "UTF-8"),
        ("time,v\n0,1\n".encode("utf-16-le"), "UTF-8"),
        (b"time,v\n", "no table of numbers"),
        (b"time,v\n0.1,1\n0.2,\n0.3,1\n", "line 3 has 1 numbers"),
        (b"time,v\n0.1,1\n0.2,oops\n0.3,1\n", "line 3: 'oops'"),
        (b"time,v\n0.1,1\n0.2,nan\n0.3,1\n", "line 3: 'nan'"),
        (b"x.5,1.5,2.5\n0.5,1.5,2.5\n0.1,1.5,2.5\n", "line 1: 'x.5'"),
        (b"time,v\n0.1,1\n0.2,1\n0.4,1\n0.5,1\n0.6,1\n", "from 0.2 to 0.4"),
        (b"a,b\n#N/A,0.5\n0.1,0.5\n", "line 2: '#N/A'"),
        (b"time,v,who\n0.1,1,me\n0.2,1,me\n", "line 2: 'me'"),
        (b"Record Length,3\ntime,v\n0.1,1\n0.2,1\n", "2 of 3 points"),
        (b"Time,CH1\nn/a,0.5\n0.2,1\n0.3,1\n", "the first time, 'n/a'"),
        (b"Time,CH1\n0.1,\n0.2,\n0.3,\n", "times, but none of samples"),
        (b"x7,9,8\n7,8,9\n9,8,7\n", "line 1: 'x7'"),
        (b"9,8,7,8,9,7,8(9\n" + b"9,8,7,8,9,7,8,9\n" * 3, "line 1: '8(9'"),
        (b"0,25\n0,5\n1,75\n", "may be a decimal"),
        (b"1,204;7\n987;5\n", "thousands"),
        (b"1.5;7\n2,5;5\n", "decimal mark"),
    ],
)
def test_what_cannot_be_read_surely_is_refused(cli, content, cause):
    Path("a.csv").write_bytes(content)
    cli("import a.csv -o run.h5").refused("a.csv", cause)


@given(st.text('0123456789.,;\t "-e\ntimeV#', max_size=40))
def test_any_text_is_read_or_refused_by_its_cause(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("csv") / "a.csv").write_text(text)
    try:
        assert np.isfinite(read(path)[1]).all()
    except InputError as error:
        assert "a.csv" in str(error) and error.__cause__ is None


@given(
    STYLES,
    st.lists(st.integers(0, 1), min_size=4, max_size=9),
    st.sampled_from([None, ["label"], ["trace", "Label"], ["class", "file"], ["", "label"]]),
)
def test_labels_read_the_same_in_any_style(tmp_path_factory, style, labels, header):
    cells = {"trace": range(9), "": range(9), "file": [f"t{n}.trc" for n in range(9)]}
    table = zip(*(cells.get(name, labels) for name in header or ["label"]), strict=False)
    path = saved(tmp_path_factory.mktemp("csv"), [*filter(None, [header]), *table], **style)
    assert read_labels(path).tolist() == labels


@pytest.mark.parametrize(
    "text",
    [
        "id;label;note\n0;1;\n1;0;done again\n2;0;\n",
        'label,plain text\n1,"0,5"\n0,00 ff\n0,\n',
        "file,class\nt2.trc,1\nt9.trc,0\nt10.trc,0\n",
    ],
)
def test_other_columns_beside_the_labels_may_hold_anything(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_labels(tmp_path / "a.csv").tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trace,label\n0,0\n2,0\n1,1\n", "line 3 is for trace 2, where 1 is due"),
        ("label file\n0 t1.trc\n0 t10.trc\n1 t2.trc\n", "t10.trc, where t2.trc is due"),
        ("label,weight\n1,0,5\n0,1,5\n0,1,25\n", "decimal commas"),
    ],
)
def test_labels_that_would_go_to_the_wrong_traces_are_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "header",
    [
        "Time (ms),",
        "Time,CH1\n(ms),",
        "TimeMs,Volts",
        "Time \uff08ms\uff09,CH1",
        "Time (ms),CH1\nprobe 10x",
        "Time [ms],CH1\n# bench 2, Monday",
    ],
)
def test_the_unit_of_time_is_not_lost(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n0.002,0.5\n0.004,0.25\n0.006,0.75\n")
    source, traces = read(tmp_path / "a.csv")
    assert (source.sample_rate_hz, traces.tolist()) == (500e3, [[0.5, 0.25, 0.75]])
