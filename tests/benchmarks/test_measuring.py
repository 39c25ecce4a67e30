"""The benchmarks' own instruments, with the mock target standing in for a gateway."""

from xml.etree import ElementTree

import pytest

from benchmarks.load import Answer, Run, load, paced, request
from benchmarks.peers.chart import Bar, chart
from benchmarks.refunds import check_effects, check_records
from benchmarks.target import Target


def answered(*ids):
    return Run([Answer(0, 0, 1, 200, each, "executed") for each in ids], 0, 1)


@pytest.mark.parametrize(
    ("effects", "answers"), [("a", "ab"), ("ab", "a"), ("aa", "a"), ("aa", "aa"), ("a", "b")]
)
def test_effects_that_differ_from_the_answers_fail_a_benchmark(effects, answers):
    def effect(number):
        return request("POST", "/", "key", {}, {"Idempotency-Key": effects[number]})

    with Target() as target:
        load(target.url, effect, callers=1, count=len(effects))
        with pytest.raises(AssertionError, match="effects"):
            check_effects(target, [answered(*answers)])


@pytest.mark.parametrize("records", ["", "aa", "ab", "b"])
def test_records_that_differ_from_the_effects_fail_a_benchmark(records):
    effect = request("POST", "/", "key", {}, {"Idempotency-Key": "a"})
    with Target() as target:
        load(target.url, effect, callers=1, count=1)
        check_records(target, ["a"])
        with pytest.raises(AssertionError, match="records"):
            check_records(target, list(records))


def test_the_warm_up_is_left_out_and_stragglers_are_not():
    warm_up = [Answer(0, 0.0, 9.0, 200, None, None)]
    timed = [Answer(n, 10.0, n / 1000, 200, None, None) for n in range(1, 101)]
    run = Run([*warm_up, *timed], began=10.0, ended=10.05)

    assert [run.ms(50), run.ms(99), run.ms(100)] == pytest.approx([50, 99, 100])
    assert run.per_second == pytest.approx(2000)


def test_a_paced_load_sends_no_more_than_its_connections_can_carry():
    slow = request("POST", "/slow/1500", "key", {})
    with Target() as target:
        run = paced(target.url, lambda _: slow, per_second=5000, seconds=1, connections=3)

        assert len(run.answers) == len(target.log()) == 3


def test_the_charts_bars_are_to_scale():
    drawn = chart([Bar("A & B", "peer", (50, 8, 2)), Bar("Ours", "interlock", (200, 2, 2))], 64)

    _, *bars = ElementTree.fromstring(drawn).findall("{*}rect")
    widths = [float(bar.get("width")) for bar in bars]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 0.25, 0.25, 1, 1, 1], 0.01)
