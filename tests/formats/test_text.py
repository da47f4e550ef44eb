"""Tables and labels as scopes, people and spreadsheets save them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fobos import InputError
from fobos.formats.labels import read_labels
from fobos.util.files import read_text
from tests.formats.test_formats import read
from tests.support import columns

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
        ("time,v,who\n0.1,5,me\n0.2,6,\n0.3,4,you\n", {}, [[5, 6, 4]]),
        ("file,a,b\nt1.trc,7,5\nt2.trc,4,8\n", {}, [[7, 5], [4, 8]]),
        ("s1,s10,s2\n7,5,9\n4,8,6\n", {}, [[7, 9, 5], [4, 6, 8]]),
        ("time,v\n0.1,5\n0.1,6\n0.2,4\n", {"rate_is_given": True}, [[5, 6, 4]]),
    ],
)
def test_small_tables(tmp_path, text, options, expected):
    (tmp_path / "a.csv").write_text(text)
    assert read(tmp_path / "a.csv", **options)[1].tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"time,v\n", "no table of numbers"),
        (b"time,v\n0.1,1\n0.2,\n0.3,1\n", "line 3 has 1 numbers"),
        (b"time,v\n0.1,1\n0.2,oops\n0.3,1\n", "line 3: 'oops'"),
        (b"time,v\n0.1,1\n0.2,nan\n0.3,1\n", "line 3: 'nan'"),
        (b"x.5,1.5,2.5\n0.5,1.5,2.5\n0.1,1.5,2.5\n", "line 1: 'x.5'"),
        (b"time,v\n0.1,1\n0.2,1\n0.4,1\n0.5,1\n0.6,1\n", "from 0.2 to 0.4"),
        (b"a,b\n#N/A,0.5\n0.1,0.5\n", "line 2: '#N/A'"),
        (b"time,v\n0.1,1 V\n0.2,1 V\n", "line 2: '1 V'"),
        (b"a,b\n0.1,0.2\n-,-\n0.3,0.4\n", "line 3: '-'"),
        (b"0,0.5,0.7\n1,0.2,0.4\n" * 4, "column 1 has only 0 and 1"),
        (b"Points/Segment,2\nx-axis,1\nsecond,Volt\n0.1,5\n0.2,6\n0.7,5\n", "segments of 2"),
        (b"Segments,3,SegmentSize,2\nTime,Ampl\n0.1,5\n0.2,6\n", "not 3 segments"),
        (b"time,v\n0.4,1\n0.5,2\n0.6,1\n0.1,1\n0.2,3\n0.3,1\n", "from 0.6 to 0.1"),
        (b"time,v\n0.1,1\n0.2,2\n0.3,1\n0.5,1\n0.6,3\n0.7,1\n", "from 0.3 to 0.5"),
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
        "trace,label\n-----,-----\n0,1\n1,0\n2,0\n",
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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("rows", [3, 9000])
def test_microseconds_in_any_encoding(tmp_path, encoding, rows):
    lines = ["Zeit (µs);Kanal 1 (µV)", *(f"{n},0;{n % 7}" for n in range(rows))]
    (tmp_path / "a.csv").write_bytes("\r\n".join(lines).encode(encoding))
    source, traces = read(tmp_path / "a.csv")
    assert source.sample_rate_hz == 1e6
    np.testing.assert_array_equal(traces, [np.arange(rows) % 7 / 1e6])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_may_lie_across_the_end_of_what_tells_the_encoding(tmp_path, encoding, shift):
    text = "#" * shift + "5 µs \U0001f52c\n" * 20_000
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize(
    "text",
    [
        "label,a,b\n-,-,-\n1,7,5\n0,4,8\n",
        "a,b,Label (0/1)\n=====\n7,5,1\n4,8,0\n=====\n",
        "a;b;class\ncode;code;\n7;5;1\n4;8;0\n",
        "label,a,b\nint,float,float\n1,7,5\n0,4,8\n",
        "| label | a | b |\n|:--|--|--|\n| 1 | 7 | 5 |\n| 0 | 4 | 8 |\n",
        "label a b\n----- - -\n1 7 5\n0 4 8\n",
        "a,b,label\n1,7,5,1\n2,4,8,0\n",
        "a,label,b\n7,random,5\n4,Fixed,8\n",
        "label,a,b\n1,7,5\nlabel,a,b\n0,4,8\n",
    ],
)
def test_the_label_column_is_never_a_sample(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    source, traces = read(tmp_path / "a.csv")
    assert (traces.tolist(), source.columns["labels"].tolist()) == ([[7, 5], [4, 8]], [1, 0])


@pytest.mark.parametrize(
    ("header", "channel"),
    [
        ('"Channel Data","CH 1","CH 3"\n"Time (s)","Voltage (V)","Voltage (V)"', "3"),
        (",trigger,shunt\nTime (s),Voltage (V),Voltage (V)", "shunt"),
        ("Time (s),Voltage (V),Voltage (V)", "2"),
    ],
)
def test_columns_of_one_name_can_be_told_apart(tmp_path, header, channel):
    (tmp_path / "a.csv").write_text(f"{header}\n0,1.5,3.5\n2E-9,1.25,3.25\n")
    assert read(tmp_path / "a.csv", channel=channel)[1].tolist() == [[3.5, 3.25]]


_KEYSIGHT = "x-axis,1,2\nsecond,Volt,Volt\n"
_TRIGGERS = "".join(f"#{n},03-May-2017 11:41:40,0\n" for n in range(1, 301))


@pytest.mark.parametrize("rate_is_given", [False, True])
@pytest.mark.parametrize(
    ("header", "period_s", "segments"),
    [
        (_KEYSIGHT, 0, 3),
        (_KEYSIGHT, 1e-4, 2),
        ("", 0, 3),
        ("Points/Segment,12\n" + _KEYSIGHT, 12e-9, 3),
        ("points,12,12\n" + _KEYSIGHT, 2.5, 3),  # the later times have lost their steps
        ("12,12,12\n" + _KEYSIGHT, 2.5, 3),
        (f"LECROY,1,Waveform\nSegments,300,SegmentSize,12\n{_TRIGGERS}Time,C1,C2\n", 0, 300),
    ],
    ids=range(7),
)
def test_each_segment_is_a_trace(tmp_path, header, period_s, segments, rate_is_given):
    volts = np.resize(VOLTS, (segments, 12))
    rows = (f"{n * period_s + (i - 2) * 1e-9:E},0.5,{v}\n" for (n, i), v in np.ndenumerate(volts))
    (tmp_path / "a.csv").write_text(header + "".join(rows))
    source, traces = read(tmp_path / "a.csv", channel="2", rate_is_given=rate_is_given)
    np.testing.assert_array_equal(traces, volts)
    assert source.sample_rate_hz == 1e9


def test_segments_keep_their_own_lengths_and_may_each_have_the_header(cli):
    parts = ("".join(f"{i}e-6,{n}.5\n" for i in range(n)) for n in (4, 5, 4))
    Path("a.csv").write_text("".join(f"Time,CH1\n{part}" for part in parts))
    cli("import a.csv -o run.h5")
    stored = columns("run.h5")
    assert stored["lengths"].tolist() == [4, 5, 4]
    assert stored["traces"][:, 0].tolist() == [4.5, 5.5, 4.5]


def test_a_sample_rate_does_not_join_segments_of_unknown_length(cli):
    times = [*range(5), *range(900, 904), *range(2000, 2005)]
    Path("a.csv").write_text("Time (ns),CH1\n" + "".join(f"{time},0.5\n" for time in times))
    cli("import a.csv --sample-rate 1e9 -o run.h5").refused("from 903 to 2000")


@pytest.mark.parametrize(
    "text",
    [
        "plaintext\n---------\n00ff\n10a0\n",
        "key,plaintext\nabcd,00ff\nabcd,10a0\n",
        "Board 3\ntrace;PT;note\n-;-;-\n0;00 ff;\n1;10 a0;done again\n",
    ],
)
def test_hex_in_a_table(cli, text):
    np.save("traces.npy", VOLTS[:2])
    Path("a.csv").write_text(text)
    cli("import traces.npy --plaintext a.csv -o run.h5")
    assert columns("run.h5")["inputs/plaintext"].tolist() == [[0, 255], [16, 160]]


@pytest.mark.parametrize(
    "text",
    [
        "No.;File;Group\n1;t0.csv;Fixed\n2;t1.csv;Random\n3;t2.csv;Fixed\n",
        "Trace,Set,Temp\n1,0,24.1\n2,1,24.3\n3,0,24.2\n",
    ],
)
def test_a_lab_sheet_without_the_heading_says_which_to_give(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match="give the labels the heading `label`"):
        read_labels(path)
    path.write_text(text.replace("Group", "Label").replace("Set", "Label"))
    assert read_labels(path).tolist() == [0, 1, 0]
