from matplotlib.colors import to_hex
from written_runs import evaluations, record

from acme_explore.report.page import charts, document, figures


def test_a_figure_marks_only_the_steps_at_which_every_run_was_measured():
    runs = [record(evaluations([0, 1, 1], every=100)), record(evaluations([0, 0], every=150))]
    figure = figures.learning("", charts.learning({"a": [runs]}), {"a": "red"})
    lines = figure.axes[0].lines
    dots = {step for line in lines if line.get_marker() == "o" for step in line.get_xdata()}
    assert (lines[0].get_xdata().tolist(), dots) == ([100, 150, 200, 300], {100, 300})


def test_a_run_without_a_success_counts_only_as_far_as_it_has_trained():
    def run(steps, **first):
        episode = {"source": "episode", "env_steps": 1, "success": 0}
        return record([episode, {"source": "learner", "env_steps": steps, **first}])

    (chart,) = charts.learning({"a": [[run(400, first_success_step=30), run(200)]]})
    band = chart.lines[0].band
    assert (band.steps.tolist(), band.middle.tolist()) == ([0, 30, 200, 400], [0, 0.5, 0.5, 0.5])
    assert band.present.tolist() == [2, 2, 2, 1]


def test_a_method_has_its_own_colour_in_every_figure(monkeypatch):
    made = {}

    def keep(self, name, figure, *texts):
        made.setdefault(name.split()[0], []).append(figure)
        return []

    monkeypatch.setattr(document.Pictures, "add", keep)
    rows = evaluations([1])
    runs = [record(rows, env="a", coeff=n) for n in range(14)]
    runs += [record(rows, env="b", coeff=n) for n in (0, 13)]
    report = document.Report(runs, print)
    drawn = [
        (text.get_text(), to_hex(line.get_color()))
        for figure in made["learning"]
        for text, line in zip(figure.legends[0].texts, figure.legends[0].get_lines(), strict=True)
    ]
    assert len(drawn) == 16 and set(drawn) == set(report.colours.items())
    assert len(set(report.colours.values())) == 14


def test_a_method_keeps_its_colour_from_report_to_report():
    alone, among = (
        figures.colours_for(["supe"]),
        figures.colours_for(["mine", "supe coeff=1", "supe"]),
    )
    assert alone["supe"] == among["supe"] == figures.colours_for(["supe coeff=1"])["supe coeff=1"]
    assert len(set(among.values())) == 3


def test_a_figure_names_the_failed_seed_that_its_interquartile_mean_drops():
    runs = [record(evaluations([rate])) for rate in (0, 1, 1, 1)]
    figure = figures.learning("", charts.learning({"a": [runs]}), {"a": "red"})
    assert figure.axes[0].lines[0].get_ydata().tolist() == [1]
    assert [text.get_text() for text in figure.legends[0].texts] == ["a (solved in 3 of 4)"]
