"""The times of cron expressions."""

import itertools
import os
import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import grpc
import pytest

from api import refusal, schedule_service

# Their clocks change at midnight, or not from one whole hour to another.
ODD_ZONES = ["America/Santiago", "America/Havana", "Asia/Beirut", "Australia/Lord_Howe", "Pacific/Chatham"]
ZONES = ["Europe/Berlin", "Europe/Dublin", "America/New_York", *ODD_ZONES, "Antarctica/Troll", "Africa/Casablanca",
         "Asia/Kathmandu", "UTC"]
MINUTE = timedelta(minutes=1)


@pytest.fixture
def ctl(prepare):
    """With no daemon."""
    return prepare().ctl


@pytest.mark.parametrize("cron, zone, after, expected", [
    ("30 2 * * *", "Europe/Berlin", "2027-03-26T12:00:00Z", "03-27T02:30+01 03-28T03:00+02 03-29T02:30+02"),
    ("30 2 * * *", "Europe/Berlin", "2027-10-29T12:00:00Z", "10-30T02:30+02 10-31T02:30+02 11-01T02:30+01"),
    ("30 2 * * *", "Europe/Berlin", "2027-10-31T02:15:00+01:00", "11-01T02:30+01"),
    ("0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "03-28T03:00+02 03-28T03:30+02"),
    ("*/15 * * * *", "Europe/Berlin", "2027-10-31T02:20:00+02:00",
     "10-31T02:30+02 10-31T02:45+02 10-31T02:00+01 10-31T02:15+01 10-31T02:30+01 10-31T02:45+01 10-31T03:00+01"),
    ("* 2 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "03-29T02:00+02"),
    ("0 0 13 * 5", "UTC", "2027-01-01T00:00:00Z", "01-08T00:00+00 01-13T00:00+00 01-15T00:00+00"),
    ("0 0 */2 * 1", "UTC", "2027-01-01T00:00:00Z", "01-11T00:00+00 01-25T00:00+00 02-01T00:00+00"),
    ("0 0 30 2 mon", "UTC", "2027-01-01T00:00:00Z", "02-01T00:00+00"),
    (" 0\t9 * Jan-FEB  sat-7\r\n", "UTC", "2027-01-01T00:00:00Z", "01-02T09:00+00 01-03T09:00+00 01-09T09:00+00"),
    ("@Weekly", "UTC", "2027-01-01T00:00:00Z", "01-03T00:00+00 01-10T00:00+00"),
])
def test_the_times(ctl, cron, zone, after, expected):
    times = [f"2027-{time[:-3]}:00{time[-3:]}:00" for time in expected.split()]
    assert ctl("schedule", "next", cron, "--tz", zone, "--from", after, "--count", len(times)).out.splitlines() == times


def test_a_rare_day_and_the_defaults(ctl):
    assert ctl("schedule", "next", "0 0 29 2 */7", "--tz", "UTC", "--from", "2088-03-01T00:00:00Z",
               "--count", 1).out == "2128-02-29T00:00:00+00:00\n"
    times = ctl("schedule", "next", "@daily", env={"TZ": "Asia/Tokyo"}).out.split()
    assert len(times) == 5 and times[0].endswith("T00:00:00+09:00")
    assert timedelta() < datetime.fromisoformat(times[0]) - datetime.now(timezone.utc) <= timedelta(days=1)


@pytest.mark.parametrize("arguments, complaint", [
    (["0 0 30 2 *"], "never comes"),
    (["* 2 25-31 3 */7", "--tz", "Europe/Berlin"], "never comes"),
    (["0 0 * *"], "has 4"),
    (["0 0 0 * * *"], "has 6"),
    (["60 * * * *"], "the minute '60' is not from 0 to 59"),
    (["0 0 0 * *"], "the day '0' is not from 1 to 31"),
    (["0 0 * * monday"], "the weekday 'monday' is not from 0 to 7, or sun to sat"),
    (["1,,2 * * * *"], "the minute ''"),
    (["0 22-2 * * *"], "write 22-23,0-2"),
    (["5/10 * * * *"], "write 5-59/10"),
    (["*/0 * * * *"], "a step of 1 or more"),
    (["*/99999999999 * * * *"], "a step of 1 or more"),
    (["@reboot"], "is not @hourly"),
    (["0," * 500 + "0 * * * *"], "at most 1000 bytes"),
    (["@daily", "--tz", "europe/paris"], "capitals"),
    (["@daily", "--tz", "Europe"], "no time zone"),
    (["@daily", "--tz", "/usr/share/zoneinfo/UTC"], "no time zone"),
    (["@daily", "--from", "tomorrow"], "is not a time"),
    (["@daily", "--from", "infinite-future"], "1970 to 2999"),
    (["@daily", "--count", 1001], "from 1 to 1000"),
], ids=lambda value: str(value)[:30])
def test_what_is_refused(ctl, arguments, complaint):
    assert complaint in ctl("schedule", "next", *arguments, status=2).err


def preview(api, cron, zone, after, count):
    request = schedule_service.PreviewScheduleRequest(cron=cron, time_zone=zone, count=count,
                                                      after={"seconds": int(after.timestamp())})
    return [datetime.fromisoformat(time) for time in api.schedules.PreviewSchedule(request).times]


def test_the_api_refuses_by_name(daemon):
    code, why = refusal(lambda: preview(daemon.api(), "0 0 30 2 *", "", datetime.now(), 1))
    assert code == grpc.StatusCode.INVALID_ARGUMENT and "never comes" in why.message


@pytest.mark.parametrize("zone", ["Europe/Dublin", "Australia/Lord_Howe"])
def test_the_next_time_always_rises(daemon, zone):
    api = daemon.api()
    for change in clock_changes(zone, 2027) + clock_changes(zone, 2050):
        for cron in ("* * * * *", "0-59 0-23 * * *", "30 1 * * *", "15 2 * * *"):
            for minutes in range(-70, 70, 10):
                after = change + minutes * MINUTE
                times = [after, *preview(api, cron, zone, after, 20)]
                assert len(times) == 21 and all(a < b for a, b in itertools.pairwise(times)), (cron, after)


def clock_changes(zone, year):
    """Each to within the day."""
    days = [datetime(year, 1, 1, tzinfo=timezone.utc) + timedelta(days=day) for day in range(365)]
    changes = []
    for day in days:
        offset = day.astimezone(ZoneInfo(zone)).utcoffset()
        if (day + timedelta(days=1)).astimezone(ZoneInfo(zone)).utcoffset() != offset:
            changes.append(next(time for time in (day + 15 * step * MINUTE for step in range(97))
                                if time.astimezone(ZoneInfo(zone)).utcoffset() != offset))
    return changes


def random_field(chance, least, most, stars):
    """Its text, and its values."""
    if chance.random() < stars:
        step = chance.choice([1, 1, 1, 2, 3, 7, 15])
        return "*" if step == 1 else f"*/{step}", set(range(least, most + 1, step))
    terms, values = [], set()
    for _ in range(chance.randint(1, 3)):
        # Clocks change in the small hours.
        first = chance.randint(least, min(most - 1, chance.choice([3, most])))
        last, step = chance.randint(first + 1, most), chance.randint(1, 5)
        term, more = chance.choice([(f"{first}", [first]), (f"{first}-{last}/{step}", range(first, last + 1, step))])
        terms.append(term)
        values.update(more)
    return ",".join(terms), values


def random_case(seed, date_stars):
    chance = random.Random(seed)
    fields = [random_field(chance, *kind) for kind in
              [(0, 59, 0.3), (0, 23, 0.3), (1, 31, date_stars), (1, 12, date_stars), (0, 7, date_stars)]]
    zone, year = chance.choice(ZONES), chance.randint(2024, 2045)
    change = chance.choice(clock_changes(zone, year) or [datetime(year, 6, 1, tzinfo=timezone.utc)])
    return fields, zone, change + timedelta(seconds=chance.randint(-8 * 3600, 3600))


def minute_by_minute(fields, zone, start, end):
    """What a cron does that wakes each minute, and remembers the latest time that its clock has shown."""
    stars = [text.startswith("*") for text, _ in fields]
    minutes, hours, days, months, weekdays = (values for _, values in fields)

    def matches(clock):
        by_day = [clock.day in days, bool({clock.isoweekday(), clock.isoweekday() % 7} & weekdays)]
        return (clock.minute in minutes and clock.hour in hours and clock.month in months
                and (all if stars[2] or stars[4] else any)(by_day))

    now = start.replace(second=0) - timedelta(hours=4)
    latest = now.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    while (now := now + MINUTE) <= end:
        clock = now.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
        new = [latest + step * MINUTE for step in range(1, (clock - latest) // MINUTE + 1)]
        latest = max(latest, clock)
        if now > start and any(map(matches, [clock] if stars[0] or stars[1] else new)):
            yield now


def test_random_expressions_against_a_model(daemon):
    api, ticks = daemon.api(), 0
    for seed in range(150):
        fields, zone, start = random_case(seed, date_stars=0.85)
        cron, end = " ".join(text for text, _ in fields), start + timedelta(hours=12)
        expected = list(minute_by_minute(fields, zone, start, end))
        *times, beyond = preview(api, cron, zone, start, len(expected) + 1)
        assert times == expected and beyond > end, (cron, zone, start)
        ticks += len(times)
    assert ticks > 2000


@pytest.mark.skipif("POOLD_CRONSIM_CASES" not in os.environ, reason="for ./dev check-cron")
def test_random_expressions_against_cronsim(daemon):
    from cronsim import CronSim, CronSimError

    api, cases, differing = daemon.api(), int(os.environ["POOLD_CRONSIM_CASES"]), []
    for seed in range(cases):
        fields, zone, start = random_case(seed, date_stars=0.6)
        cron = " ".join(text for text, _ in fields)
        try:
            theirs = (time.timestamp() for time in CronSim(cron, start.astimezone(ZoneInfo(zone))))
        except CronSimError:
            continue
        # From within a repeated hour, it also gives the fixed times of the first pass.
        expected = list(itertools.islice((time for time in theirs if time > start.timestamp()), 20))
        times = preview(api, cron, zone, start, 20)
        ends = [time for time, other in zip(times, expected) if time.timestamp() != other]
        if ends:
            # cronsim 2.6 misses or repeats ticks with a star in these zones. There the model decides.
            assert zone in ODD_ZONES and (fields[0][0] + fields[1][0]).count("*"), (cron, zone, start)
            assert times[:times.index(ends[0]) + 1] == list(minute_by_minute(fields, zone, start, ends[0]))
            differing.append(zone)
    print(f"{len(differing)} of {cases} differ from cronsim, in {sorted(set(differing))}")
    assert len(differing) < cases / 50
