"""Clock changes: moving stamps between UTC and local time, and finding the zone that data follows.

A source's times lose their zone on the way in, so the zone is recognised by when its clocks change.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from dmxlite.common.arrays import Indices, Mask

# One zone for each offset and rule of summer time that is in wide use, or was until lately.
ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Mexico_City"),
    *("America/Havana", "America/Santiago", "America/Sao_Paulo", "America/Asuncion"),
    *("Asia/Jerusalem", "Asia/Beirut", "Asia/Amman", "Asia/Tehran", "Africa/Cairo"),
    *("Africa/Casablanca", "Europe/Istanbul", "Europe/Moscow"),
)
HOUR = 3_600_000_000
_DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
# Python's dates end at the years 1 and 9999, and an offset must not carry a time past them.
_EARLIEST, _LATEST = ((datetime(year, 1, 3) - _EPOCH) // _MICROSECOND for year in (1, 9999))
_STAMPS_TRIED = 1_000


def to_local(stamps: Indices, zone: str) -> Indices:
    """Return what a zone's clocks show at these times in UTC."""
    clocks = _clocks_of(zone)
    return stamps + _offsets(stamps, lambda time: time.replace(tzinfo=UTC).astimezone(clocks))


def to_utc(stamps: Indices, zone: str) -> Indices:
    """Return the times in UTC at which a zone's clocks first show these times."""
    clocks = _clocks_of(zone)
    return stamps - _offsets(stamps, lambda time: time.replace(tzinfo=clocks))


def find_zone(stamps: Indices) -> str | None:
    """Return the zone in which distinct, sorted stamps fall at fewer times of day than in UTC."""
    times = np.unique(stamps % _DAY)
    if len(times) * 2 > len(stamps) or not np.isin((times + HOUR) % _DAY, times).any():
        return None
    if np.isin((times + HOUR) % _DAY, times).all():  # Round the clock, UTC is as regular as any.
        return None
    # The ends matter most: a change just before one of them shows in only a few stamps.
    spread = stamps[:: 1 + len(stamps) // _STAMPS_TRIED]
    tried = np.concatenate([stamps[:100], spread, stamps[-100:]])

    def irregularity(zone: str) -> tuple[int, bool]:
        local = np.unique(to_local(tried, zone) % _DAY)
        return len(local), bool(local[0])  # Of zones that change together, prefer midnight's.

    (count, _), place = min((irregularity(zone), place) for place, zone in enumerate(ZONES))
    return ZONES[place] if count < len(np.unique(tried % _DAY)) else None


def is_skipped(stamps: Indices) -> Mask:
    """Return which local times never came, in the zone where that explains the most of them."""
    is_at_night = stamps % _DAY < 4 * HOUR
    night, skipped = stamps[is_at_night], np.zeros(len(stamps), dtype=np.bool_)
    by_zone = (to_local(to_utc(night, zone), zone) != night for zone in ZONES)
    if len(night):
        skipped[is_at_night] = max(by_zone, key=np.count_nonzero)
    return skipped


def _clocks_of(zone: str) -> tzinfo:
    from zoneinfo import ZoneInfo  # Few models need it, and it slows every start.

    return ZoneInfo(zone)


def _offsets(stamps: Indices, zoned: Callable[[datetime], datetime]) -> Indices:
    distinct, places = np.unique(stamps.clip(_EARLIEST, _LATEST), return_inverse=True)
    offsets = (zoned(_EPOCH + stamp * _MICROSECOND).utcoffset() for stamp in distinct.tolist())
    microseconds = [(offset or timedelta()) // _MICROSECOND for offset in offsets]
    return np.array(microseconds, dtype=np.int64)[places].reshape(stamps.shape)
