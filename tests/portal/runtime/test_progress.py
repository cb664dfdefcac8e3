import msgspec

from portal.runtime.component import Progress, Report

LOADING = "Redis failed: Redis is loading the dataset in memory"


def progress_of(report=None):
    return Progress(report or Report(), lambda: None)


def test_error_ends_when_the_component_runs_again():
    progress = progress_of()
    progress.set_state("retrying", LOADING)
    progress.set_state("starting")
    assert progress.report.last_error == LOADING
    progress.keep_state("running")
    assert progress.report.last_error is None


def test_error_ends_with_the_last_hindrance():
    progress = progress_of()
    progress.set_hindrance(1, "first")
    progress.set_hindrance(2, "second")
    progress.set_hindrance(1, None)
    assert progress.report.last_error == "second"
    progress.set_hindrance(2, None)
    assert (progress.report.state, progress.report.last_error) == ("running", None)


def test_loss_outlasts_a_fault_and_a_takeover_and_hides_no_fault():
    progress = progress_of()
    progress.count_dropped(3, "too large")
    progress.set_state("degraded", LOADING)
    progress.count_dropped(2, "too slow")
    assert progress.report.last_error == LOADING
    successor = progress_of(msgspec.json.decode(msgspec.json.encode(progress.report), type=Report))
    successor.set_state("running")
    assert (successor.report.dropped, successor.report.last_error) == (5, "dropped 2: too slow")
