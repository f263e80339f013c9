from acme_explore.benchmarks.measuring import Timing, compare


def test_sides_take_turns_and_ratios_are_paired():
    order, ours, baseline = [], iter([2, 9, 40]), iter([1, 3, 10])
    result = compare(
        lambda seconds: order.append("ours") or next(ours),
        lambda seconds: order.append("base") or next(baseline),
        Timing(repeats=3),
    )
    assert order == ["base", "ours", "ours", "base", "base", "ours"]
    assert result == {"ours": 9, "baseline": 3, "ratio": 3, "ratio_range": [2, 4], "repeats": 3}
