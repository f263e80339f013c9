import pytest
from written_runs import evaluations, record

from acme_explore.report.page import tables
from acme_explore.report.page.records import Group


def texts(table):
    columns = zip(*([cell.text for cell in row] for row in table.rows), strict=True)
    return dict(zip(table.headings, columns, strict=True))


def test_a_step_that_only_some_seeds_reached_has_no_mean():
    held, lucky = record(evaluations([0, 1, 1, 1])), record(evaluations([1, 0, 0, 0]), seed=1)
    groups = [Group("a", [held, lucky])]
    assert texts(tables.seeds(groups))["held at step"] == ("200", "never")
    means = texts(tables.methods(groups))
    assert (means["held at step"], means["solved at step"]) == (("1 of 2",), ("150 ± 50",))
    assert means["mean success"] == ("0.500 ± 0.250",)


@pytest.mark.parametrize("status", ["interrupted", "failed", "running, or killed"])
def test_an_unfinished_run_has_no_final_value_and_joins_no_mean(status):
    ended = [record(evaluations([0, 0.5]), seed=seed) for seed in (0, 1)]
    live = record(evaluations([1]), status, seed=2)
    groups = [Group("a", [*ended, live])]
    seeds, means = texts(tables.seeds(groups)), texts(tables.methods(groups))
    assert seeds["final success"] == ("0.500", "0.500", "")
    assert seeds["latest success"] == ("", "", "1.00")
    assert (seeds["mean success"][2], seeds["held at step"][2]) == ("1.00 so far", "not yet")
    assert (means["finished seeds"], means["final success"]) == (("2 of 3",), ("0.500 ± 0.000",))
    headlines = {each.name: each.text for each in tables.headlines([live])}
    assert headlines["latest success"] == "1.00" and "final success" not in headlines


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.35, "0.350"), (-0.004, "-0.00400"), (-1234.5, "-1,234.50"), (2e-7, "2e-07"), (0, "0.00")],
)
def test_a_return_keeps_its_digits(value, text):
    table = tables.seeds([Group("a", [record(evaluations([None], **{"return": value}))])])
    assert table.rows[0][table.headings.index("final return")] == (text, value, None)
