from acme_explore.report.page import tables
from acme_explore.report.page.records import Group, Record


def test_the_table_counts_a_run_that_is_never_held_as_its_whole_budget():
    def run(seed, rates, status="finished"):
        rows = [
            {"source": "evaluation", "env_steps": 100 * n, "success": rate}
            for n, rate in enumerate(rates, start=1)
        ]
        return Record("", {"seed": seed, "max_steps": 400}, status, rows, None, None, None)

    held, lucky, live = run(0, [0, 1, 1, 1]), run(1, [1, 0, 0, 0]), run(1, [1], "interrupted")
    table = tables.results([Group("a", [held, lucky]), Group("b", [held, live])])
    columns = dict(zip(table.headings, zip(*table.rows, strict=True), strict=True))
    assert columns["seed"] == ("0", "1", "mean") * 2
    assert columns["held"] == ("200", "never", "300", "200", "not yet", "\N{EN DASH}")
    assert columns["mean success"][:3] == ("0.75", "0.25", "0.50")
    assert columns["solved"][:3] == ("200", "100", "150")
