import pytest

from microdet.cameras.timing import CameraClock

ZERO = 1_800_000_000 * 10**9


def clock_with(*readings):
    clock = CameraClock()
    for ticks, host in readings:
        clock.note(ticks, host)
    return clock


def test_a_timestamp_is_placed_between_readings_however_often_they_are_taken():
    clock = clock_with(*((ZERO + 125_000 * ms, 50 + ms / 1000) for ms in range(0, 5000, 3)))
    assert clock.host_time(ZERO + 125_000 * 1234) == pytest.approx(51.234, abs=1e-6)


@pytest.mark.parametrize("ticks", [0, 100, 301])
def test_a_timestamp_from_another_clock_tells_nothing(ticks):
    assert clock_with((100, 1), (300, 2)).host_time(ticks) is None


@pytest.mark.parametrize("third", [300, 20])
def test_a_clock_that_stands_or_wraps_tells_nothing(third):
    assert clock_with((100, 1), (300, 2), (third, 3), (400, 4)).host_time(350) is None
