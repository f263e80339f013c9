"""CSV and Parquet tables, as programs write them and as spreadsheets save them."""

import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_helpers import ONE_VALUE_TASK, all_rows, contents, load, open_source

from acme_explore import InputError, import_data
from acme_explore.data.formats.tables import reading

CLEAN = """episode,step,obs_2,obs_10,action,reward,terminated
2,0,0.5,-1,0.25,0,0
2,1,1.5,-2,0.5,0,0
2,2,2.5,-3,0.75,1,1
10,0,7.5,1e-3,-0.25,0,0
10,1,8.5,4,-0.5,0,0
"""
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def with_arrays(cell):
    lines = ["episode,step,observation,action,reward,terminated"]
    for row in ROWS:
        episode, step, first, second, *rest = row.split(",")
        lines.append(",".join([episode, step, f'"{cell.format(first, second)}"', *rest]))
    return "\n".join(lines)


SAVED = {
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "a title": "Arm, left, day 3\n\n" + CLEAN,
    "padded titles": "sep=;\nRobot;UR5;;;;;\nRate;10;;;;;\n;;;;;;\n" + GERMAN + ";;;;;;\n",
    "blank lines and spaces": "\n" + CLEAN.replace("\n", " \n  \n").replace(",", ", "),
    "a trailing delimiter": CLEAN.replace("\n", ",\n"),
    "some rows with a trailing delimiter": CLEAN.replace(",0\n", ",0,,\n"),
    "a space before a quote": with_arrays("[{},\n {}]").replace(',"', ', "'),
    "capitals and units": CLEAN.replace(
        HEADER, "Episode ID,STEP,Obs[2],Obs 10 (m/s),Action,Reward,Terminated"
    ),
    "a commented header": "# " + CLEAN,
    "pandas' index": "\n".join([f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "words for flags": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",True\n"),
    "empty flags": CLEAN.replace(",0\n", ",\n"),
    "a minus sign": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "rows out of order": "\n".join([HEADER, *(ROWS[i] for i in (4, 2, 0, 3, 1))]),
    "named episodes": "\n".join([HEADER, *(f"run_{row}" for row in reversed(ROWS))]),
    "times for steps": "\n".join([HEADER.replace("step", "Time (s)"), *reversed(ROWS)]),
    "steps alone": "\n".join(line.partition(",")[2] for line in CLEAN.splitlines()),
    "columns out of order": "\n".join(",".join(r.split(",")[::-1]) for r in CLEAN.splitlines()),
    "NumPy's arrays": with_arrays("[ {}\n  {} ]"),
    "lists": with_arrays("[{},{}]"),
    "NumPy's repr": with_arrays("array([{}, {}], dtype=float32)"),
    "NumPy 2's scalars": with_arrays("(np.float32({}), np.float64({}))"),
    "arrays with decimal commas": with_arrays("[{} {}]").replace(",", ";").replace(".", ","),
}


@pytest.fixture(params=[10, 10**6], ids=["a row at a time", "one block"])
def table(request, tmp_path, monkeypatch):
    """Returns a function that opens a table's text."""
    monkeypatch.setattr(reading, "_BLOCK_CELLS", request.param)

    def open_text(text, **settings):
        (tmp_path / "log").write_bytes(text.encode())
        return open_source(tmp_path / "log", **settings)

    return open_text


def column(source, path="observation"):
    return [episode.columns[path].tolist() for episode in source.episodes()]


def lengths(source):
    return [episode.rows for episode in source.episodes()]


def test_a_clean_table(table):
    source = table(CLEAN)
    assert column(source) == [[[0.5, -1], [1.5, -2], [2.5, -3]], [[7.5, 0.001], [8.5, 4]]]
    assert column(source, "action") == [[[0.25], [0.5], [0.75]], [[-0.25], [-0.5]]]
    assert [(e.total_reward, e.terminated) for e in source.episodes()] == [(1, True), (0, False)]
    assert (source.format, source.warnings) == ("csv", ())


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_it_is_really_saved_reads_like_a_clean_one(table, name):
    assert contents(table(SAVED[name]).episodes()) == contents(table(CLEAN).episodes())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows under its column names"),
        ("\n".join(ROWS), "no row of column names.*prior_reader"),
        (CLEAN[:-8], "row 6 has 5 cells, and there are 7"),
        (with_arrays("[{}, {}]").replace('"', ""), "put quotes around a cell"),
        (with_arrays("[{} ... {}]"), "row 2, which is an array that was shortened"),
        (with_arrays("[{} {}]").replace(" -3", ""), "2 values|cells of shape"),
        ("Title\n" + CLEAN.replace("8.5", "#DIV/0!"), "`obs_2` has '#DIV/0!' in row 7"),
        (CLEAN.replace("-2", "(2.0)"), "row 3, which is how spreadsheets may show a negative"),
        (CLEAN + CLEAN, "has 'step' in row 7"),
        (GERMAN.replace("8,5", "1.008,5"), "separator of thousands"),
        (GERMAN.replace(";4;", ";4.000;"), "both decimal points and commas.*4.000"),
        (CLEAN.replace("\n2,1", "\n,1"), "`episode` is empty in row 3"),
        (CLEAN + ROWS[0], "rows 2 and 7 have the same `episode` and `step`"),
        ("episode,obs,action\n0,1,0\n1,2,0\n0,3,0", "out of order.*prior_columns"),
        ("step,obs,action\n0,1,0\n0,2,0\n1,3,0\n1,4,0", "`step` goes back in row 5"),
        ("obs,action\n1,0\n2,0", "where episodes end.*prior_columns"),
        ("x,y,force\n1,2,3", "prior_observation_keys, from `x`, `y`, `force`"),
        ("obs,force,done\n1,2,3", "prior_action_keys, from `force`"),
        ("obs_0,state_0,state_1\n1,2,3", "`obs_0`; `state_0`, `state_1`.*prior_observation_keys"),
        ("obs,action,action_log_prob\n1,2,3", "`action`; `action_log_prob`.*prior_action_keys"),
        ("obs,action,episode,trial\n1,2,3,4", "`episode`, `trial`.*prior_columns"),
        ("obs,obs,action\n1,2,3", "2 columns `obs`"),
        ("obs_0,obs_1,next_obs_0,action\n1,2,3,4", "none for `obs_1`"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_refusal_names_the_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_other_files_that_spreadsheets_save(tmp_path):
    (tmp_path / "wide").write_text(CLEAN, "utf-16")
    with zipfile.ZipFile(tmp_path / "book", "w") as book:
        book.writestr("xl/workbook.xml", "")
    for name, message in ("wide", "UTF-16"), ("book", "Save its sheet as CSV"):
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / name)
    (tmp_path / "windows").write_text("Winkel in °\n" + GERMAN, "cp1252")
    with pytest.raises(InputError, match=r"not UTF-8: it has b'Winkel in \\xb0.*CSV in UTF-8"):
        open_source(tmp_path / "windows")


def test_settings_choose_and_order_the_columns(tmp_path, table):
    text = "Run,Q1,Q0,Grip,Force,Note,Heat\na,1,2,3,.5,ok,9\na,4,5,6,.25,ok,9\nb,7,8,9,0,ok,9"
    settings = {"prior_action_keys": ("force",), "prior_columns": {"episode": "run"}}
    source = table(text, prior_observation_keys=("Grip", "q"), **settings)
    assert column(source, "observation/q") == [[[2, 1], [5, 4]], [[8, 7]]]
    assert column(source, "infos/Heat") == [[9, 9], [9]]
    assert source.warnings == ("Left out, as not numbers: Note.",)
    rows = all_rows(load(tmp_path / "log", prior_observation_keys=("Grip",), **settings))
    assert (rows.observation.item(), rows.action.item(), rows.next_observation.item()) == (
        3,
        0.5,
        6,
    )
    with pytest.raises(InputError, match=r"no column 'Gripp'.*Did you mean 'Grip'"):
        table(text, prior_observation_keys=("Gripp",))
    assert lengths(table("obs,action\n1,0\n2,0", prior_columns={"episode": None})) == [2]


def test_an_environments_keys_choose_the_columns(table):
    source = table("obs.a,obs.b,action,done\n1,2,0,0\n3,4,0,1", task=ONE_VALUE_TASK)
    assert column(source, "observation/b") == [[[2], [4]]]
    assert column(table("obs_y,obs_x,action,done\n1,2,0,1")) == [[[1, 2]]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("done\n0\n1\n0", [2, 1]),
        ("is_first\n1\n0\n1", [2, 1]),
        ("next_obs\n1\n7\n3", [2, 1]),
        ("episode,done\n0,0\n0,1\n0,1\n1,0", [3, 1]),
        ("episode,done\n0,1\n0,0\n0,1", [1, 2]),
        ("episode,done\n0,0\n0,1\n0,", [3]),
        ("episode,step\n0,0\n0,1\n0,3\n0,4", [2, 2]),
        ("episode,step\n0,0\n0,5\n0,10", [3]),
        ("episode,step\n0,0\n0,5\n0,10\n0,20", [3, 1]),
        ("episode,time\n0,0\n0,0.11\n0,0.2\n0,0.9\n0,1", [3, 2]),
        ("env,episode\n0,0\n1,0\n0,0\n1,1\n1,1", [2, 1, 2]),
        ("step,done\n2,0\n0,0\n1,1", [2, 1]),
        ("time\n2025-01-01 10:00:00\n2025-01-01 10:00:00.5\n2025-01-01 10:00:00", [2, 1]),
    ],
)
def test_where_episodes_end(table, text, expected):
    header, *rows = text.splitlines()
    lines = [f"obs,action,{header}", *(f"{i},0,{row}" for i, row in enumerate(rows))]
    assert lengths(table("\n".join(lines))) == expected


def test_what_a_table_states_of_itself(table):
    rows = (f"0,{step},{50 * step},1,2,3,4" for step in (0, 1, 2, 4))
    source = table("\n".join(["episode,step,Time (ms),obs_hip,obs.knee,act_0,act_1", *rows]))
    assert source.rate_hz == pytest.approx(20)
    assert source.value_names == {"observation": ("hip", "knee")}
    assert source.damage[0].startswith("Steps are missing in 1 places")
    assert [episode.metadata["cut_at_gap"] for episode in source.episodes()] == [True, False]
    assert table("obs,action,episode,time\n1,0,0,0\n2,0,0,50").rate_hz is None  # In what unit?


def test_which_ends_are_terminal(table):
    def terminated(names, first, second):
        source = table(f"obs,action,{names}\n0,0,{first}\n1,0,{second}")
        return [episode.terminated for episode in source.episodes()]

    assert terminated("done", "1", "1") == [False, False]
    assert terminated("done,truncated", "1,0", "1,1") == [True, False]
    assert terminated("dones,masks", "1,0", "1,1") == [True, False]


def test_whole_actions_are_discrete_unless_the_environments_are_not(tmp_path, table):
    episode = next(table("obs,action,done\n0,1,0\n1,-1,1").episodes())
    assert episode.columns["action"].dtype == np.int64
    assert load(tmp_path / "log").transitions == 1


def test_parquet_keeps_its_types_and_may_have_lists_and_structs(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_PARQUET_BLOCK_ROWS", 2)
    columns = {
        "Episode": pa.array(["b", "a", "a"]).dictionary_encode(),
        "timestamp": pa.array([0, 9, 5], pa.timestamp("ms")),
        "observation": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32())),
        "action": [{"x": 0.5, "grip": 1.0}] * 3,
    }
    pq.write_table(pa.table(columns), tmp_path / "a")
    source = open_source(tmp_path / "a")
    assert source.format == "parquet" and column(source) == [[[5, 6], [3, 4]], [[1, 2]]]
    first = next(source.episodes()).columns
    assert first["observation"].dtype == np.float32 and first["action"][0].tolist() == [0.5, 1]
    import_data(tmp_path / "a", out=tmp_path / "out")
    assert contents(open_source(tmp_path / "out").episodes()) == contents(source.episodes())

    pq.write_table(pa.table(columns | {"observation": [[1], [3, 4], [5]]}), tmp_path / "ragged")
    (tmp_path / "cut").write_bytes((tmp_path / "a").read_bytes()[:-9])
    for name, message in ("ragged", "`observation` has lists that"), ("cut", "truncated"):
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / name)
