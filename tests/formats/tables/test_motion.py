import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.formats.tables.writing import write_table

T = np.arange(30) * 0.125
Q = np.stack([0.5 * T - 1, 0.25 * T], axis=1)
HEADER = "time,Knie ä,slide"
ROWS = [",".join(map(str, row)) for row in np.column_stack([T, Q]).tolist()]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in np.column_stack(columns).tolist())])


@pytest.fixture
def read(tmp_path):
    builder = ts.RobotBuilder().link("a").link("b").joint("Knie ä", "revolute", "world", "a", lower=-2, upper=2)
    robot = builder.joint("slide", "prismatic", "a", "b").build()

    def read(text, **options):
        (tmp_path / "motion.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ts.read_log(tmp_path / "motion.csv", robot, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "\n".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"' for line in [HEADER, *ROWS]
    ),
    "spaces": CLEAN.replace(",", "   ").replace("Knie ä", '"Knie ä"'),
    "padded": CLEAN.replace(",", " , "),
    "titles, comments and gaps": "Test run, 3 March\n\n" + CLEAN.replace("\n1.0,", "\n,,\n# half way\n1.0,") + "\n\n",
    "header as a comment": "# " + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "typeset minus": CLEAN.replace("-", "−"),
    "repeated header": CLEAN.replace("\n1.0,", f"\n{HEADER}\n1.0,"),
    "notes": "note," + HEADER + "".join(f'\n"a, ""b""\nc",{row}' for row in ROWS),
    "another order and case": table("SLIDE,knie_ä,T", Q[:, ::-1], T),
    "prefixes": table("t,q_Knie ä,slide/position", T, Q),
    "numbers": table("t,q1,q2", T, Q),
    "units": table("Time (ms),Knie ä [deg],slide_mm", T * 1000, np.degrees(Q[:, 0]), Q[:, 1] * 1000),
    "a row of units": table(HEADER + "\ns,°,cm", T, np.degrees(Q[:, 0]), Q[:, 1] * 100),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_saved_another_way_is_the_same_motion(read, name):
    motion = read(SAVED[name])
    close(np.column_stack([motion.t, motion.q]), np.column_stack([T, Q]), atol=1e-14)
    assert (motion.v, motion.a, motion.tau) == (None, None, None)


def test_rates_are_read_where_they_are_given(read):
    motion = read(table(HEADER + ",Knie ä velocity [rpm],a_slide,other", T, Q, 60 + 0 * T, 3 + 0 * T, T))
    close([motion.v[0, 0], motion.a[0, 1]], [2 * np.pi, 3])
    assert np.isnan([motion.v[0, 1], motion.a[0, 0]]).all()
    assert ['"other"' in finding.message for finding in motion.report] == [True]


def test_torques_are_read_in_their_units_and_a_sliders_is_a_force(read):
    log = read(table(HEADER + ",slide/effort,tau_Knie ä [mNm]", T, Q, T, 2000 * T))
    close(log.tau, np.column_stack([2 * T, T]))
    with pytest.raises(ts.ModelError, match=r'cannot be in "Nm"\. Give it in N or kN'):
        read(table(HEADER + ",slide torque (Nm)", T, Q, T))


def test_a_joint_named_like_a_formula_is_text_in_a_table_and_reads_back(tmp_path):
    robot = ts.RobotBuilder().link("a").joint("=SUM(A1)", "revolute", "world", "a").build()
    write_table(str(tmp_path / "out.csv"), ["time", *robot.joint_names], [T, Q[:, 0]])
    assert (tmp_path / "out.csv").read_text().startswith("time,'=SUM(A1)\n")
    close(ts.read_log(tmp_path / "out.csv", robot).q, Q[:, :1], 0.0)


def test_degrees_without_a_unit_are_noticed(read):
    text = table(HEADER, T, np.degrees(Q[:, 0]), Q[:, 1])
    with pytest.raises(ts.ModelError, match="in degrees"):
        read(text)
    close(read(text, degrees=True).q, Q, atol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("\n".join(ROWS), "needs a header row"),
        (CLEAN.replace("slide", "slid"), ':1: there is no column for "slide"'),
        (CLEAN.replace("time", "frame"), 'no column for "time"'),
        (table(HEADER + ",Slide", T, Q, T), "both give the same position"),
        (CLEAN.replace("slide", "slide [deg]"), 'cannot be in "deg". Give it in m or mm'),
        (CLEAN.replace("3.5,0.75", "3.5,nan"), ':30: column "Knie ä" has "nan"'),
        (CLEAN.replace("3.5,0.75", "3.5,"), ':30: column "Knie ä" is empty'),
        (CLEAN.replace("3.5,0.75", "3.5,7_5"), ":30: .*not a finite number"),
        (CLEAN.replace("3.5,0.75", "3.5"), ":30: this row has 2 cells"),
        (CLEAN.replace(".", ","), ":2: .*Decimal commas need quotes"),
        (CLEAN.replace("3.5,0.75", "3.375,0.75"), ":30: the time goes from 3.375 s to 3.375 s"),
        (CLEAN.replace(",", ";").replace("3.5;", "3,5;"), ":30: .*differ in their decimal mark"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("3,5;", "3.500;"), ":30: .*differ in their decimal mark"),
        ("time;Knie ä;slide\n1,000;0;0\n2,000;0;0", "may be a decimal mark or group thousands"),
        ("time,Knie ä [rev],slide\n0,0,0\n1,1e308,0", ":3: .*too large to be a number"),
        ("time [s],Knie ä,slide\n-1e308,0,0\n1e308,0,0", ":3: .*too large to be a number"),
        (f"{HEADER}\n2e6,0,0\n1e-{'9' * 20},0,0", ":3: the time runs backwards, from 0 s to -2000000 s"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(ts.ModelError, match=message):
        read(text)


def test_what_is_written_reads_back_exactly_and_holds_no_formula(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(6000, 2))
    write_table(str(tmp_path / "out.csv"), ["=1+1", 'a,"b"'], [numbers])
    assert (tmp_path / "out.csv").read_text().startswith('\'=1+1,"a,""b"""\n')
    close(np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1), numbers, 0.0)


def test_a_name_that_is_not_unicode_is_still_written(tmp_path):
    write_table(str(tmp_path / "out.csv"), ["arm\udce4"], [np.ones(1)])
    assert (tmp_path / "out.csv").read_text() == "arm?\n1.0\n"


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupt(fraction):
        raise KeyboardInterrupt

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(str(path), ["x"], [np.ones(9)], interrupt)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_clock_since_1970_keeps_its_digits_and_must_give_its_unit(read):
    rows = "".join(f"\n{1_700_000_000_000_000_001 + k * 1_000_000},0,0" for k in range(30))
    close(read("time [ns],Knie ä,slide" + rows).t, np.arange(30) * 1e-3, rtol=1e-15)
    with pytest.raises(ts.ModelError, match=r"starts at 1.7e\+18.*time \[ns\]"):
        read("%time,Knie ä,slide" + rows)
    assert [finding.code for finding in read(table(HEADER, T * 80, Q)).report] == ["slow-clock"]


MAP = {"time": 0, "q": [1, 2]}
BARE = "\n".join(ROWS) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        BARE.replace(",", " "),
        BARE.replace(",", ";").replace(".", ","),
        BARE.replace(",", "\t").replace(".", ","),
        BARE.replace("\n", ",\r\n"),
        "Run 7, of 2024\n\n# from the controller\nt,a,b\n" + BARE,
        "0,1,2\n" + BARE,
        "\n".join(["t,a,b", *ROWS[:9], "t,a,b", *ROWS[9:]]),
    ],
)
def test_columns_are_found_by_their_numbers_in_any_dialect_and_below_any_header(read, text):
    log = read(text, columns=MAP)
    close(np.column_stack([log.t, log.q]), np.column_stack([T, Q]))


def test_a_map_takes_a_headers_own_words_their_units_and_single_joints(read):
    text = table("clock,J2 [mm],J1,amps 1 (mA),amps 2 (mA)", 1e3 * T, 1e3 * Q[:, 1], np.degrees(Q[:, 0]), 1e3 * Q)
    columns = {"time [ms]": "clock", "Knie ä [deg]": 2, "slide": "J2 [mm]", "current": ["amps 1 (mA)", "amps 2 (mA)"]}
    log = read(text, columns=columns)
    close(np.column_stack([log.t, log.q, log.tau]), np.column_stack([T, Q, Q]))
    close(read(CLEAN.replace("time", "CLOCK"), columns={"time": "clock"}).q, Q)


def test_a_rate_stands_in_for_the_time_and_counts_the_rows_that_are_left_out(read):
    text = table("Knie ä,slide", Q)
    with pytest.raises(ts.ModelError, match="give their rate"):
        read(text)
    close(read(text, rate=8).t, T)
    close(read(table("", Q), columns={"q": range(2)}, rate=8).t, T)
    close(read(CLEAN.replace(ROWS[3], "0,,1"), rate=8, gaps=True).t, np.delete(T, 3))


def test_currents_are_read_only_when_they_are_asked_for(read):
    text = table(f"{HEADER},current_Knie ä [A],slide_current_mA,tau_slide", T, Q, Q[:, 0], 1e3 * Q[:, 1], T)
    close(read(text, currents=True).tau, Q)
    close(read(text).tau[:, 1], T)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BARE, {}, "say where each is"),
        (BARE, {"columns": {"time": 1, "q": [2, 3]}}, "no column 3"),
        (BARE, {"columns": {"time": 7, "q": [8, 9]}}, "count from 0. The fullest has 3"),
        (BARE, {"columns": {"time": 0, "q": [1]}}, "must have 2 columns"),
        (BARE, {"columns": {"time": 0, "q": 1}}, "a list of 2"),
        (BARE, {"columns": {"time": 0, "q": [0, 1]}}, "column 0 for both"),
        (BARE, {"columns": {"time": 0, "q": [-1, 1.5]}}, "number from 0"),
        (BARE, {"columns": {"tme": 0}}, 'mean "time"'),
        (BARE, {"columns": [0, 1, 2]}, "says where each thing is"),
        (BARE, {"columns": MAP, "rate": 0}, "rate"),
        (CLEAN, {"columns": {"time": "tim"}}, 'no column "tim"'),
        ("0,x,0\n" + BARE, {"columns": MAP}, ':1: column "q_Knie ä" has "x"'),
        (BARE + "9,1,1,1\n", {"columns": MAP}, "the first row on line 1 has 3"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(read, text, options, message):
    with pytest.raises(ts.TorsorError, match=message):
        read(text, **options)
