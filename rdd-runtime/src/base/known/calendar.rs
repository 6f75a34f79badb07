//! The Gregorian calendar, as days since 1970.
//!
//! The arithmetic counts years from the first of March, so that a leap day is the last of its year.

pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;

/// The calendar repeats after an era.
const YEARS_PER_ERA: i64 = 400;
const DAYS_PER_ERA: i64 = 146_097;
/// From the first of March of the year 0 to the start of 1970.
const DAYS_BEFORE_1970: i64 = 719_468;

#[derive(Clone, Copy)]
pub(crate) struct CivilDate {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl CivilDate {
    #[inline(always)]
    pub fn of_days(days: i32) -> Self {
        let days = i64::from(days) + DAYS_BEFORE_1970;
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA) as u32);
        let leap_days = day_of_era / 1460 - day_of_era / 36_524 + day_of_era / 146_096;
        let year_of_era = (day_of_era - leap_days) / 365;
        let day_of_year = day_of_era - days_before_year(year_of_era);
        let months_since_march = (5 * day_of_year + 2) / 153;
        let month = (months_since_march + 2) % 12 + 1;
        let year = era * YEARS_PER_ERA + i64::from(year_of_era) + i64::from(month <= 2);
        Self { year: year as i32, month, day: day_of_year - days_before_month(months_since_march) + 1 }
    }

    /// `None` if there is no such date.
    #[inline(always)]
    pub fn days(self) -> Option<i32> {
        const MONTH_LENGTHS: [u8; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let Self { year, month, day } = self;
        let length = *MONTH_LENGTHS.get(month.wrapping_sub(1) as usize)?;
        let is_leap_day = || (month, day) == (2, 29) && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        if day.wrapping_sub(1) >= length.into() && !is_leap_day() {
            return None;
        }
        // Enough eras are added to make any year positive, which is quicker to divide.
        const ERAS: i64 = 1 << 23;
        let year = (i64::from(year) - i64::from(month <= 2) + ERAS * YEARS_PER_ERA) as u64;
        let months_since_march = if month <= 2 { month + 9 } else { month - 3 };
        let days = 365 * year + year / 4 - year / 100
            + year / 400
            + u64::from(days_before_month(months_since_march) + day - 1);
        (days as i64 - ERAS * DAYS_PER_ERA - DAYS_BEFORE_1970).try_into().ok()
    }

    /// Appends the date as in `2024-03-05`. Returns `false` for a year that does not fit that form.
    #[inline(always)]
    pub(super) fn write_if_four_digit_year(self, out: &mut Vec<u8>) -> bool {
        let Ok(year @ ..=9999) = u32::try_from(self.year) else { return false };
        let digits = |pair: u32| [b'0' + (pair / 10) as u8, b'0' + (pair % 10) as u8];
        let ([a, b], [c, d], [e, f], [g, h]) =
            (digits(year / 100), digits(year % 100), digits(self.month), digits(self.day));
        out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
        true
    }
}

#[inline(always)]
fn days_before_year(year_of_era: u32) -> u32 {
    365 * year_of_era + year_of_era / 4 - year_of_era / 100
}

/// From March on, each five months have 153 days.
#[inline(always)]
fn days_before_month(months_since_march: u32) -> u32 {
    (153 * months_since_march + 2) / 5
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timestamp {
    /// Since 1970, in UTC if there is an offset.
    pub seconds: i64,
    pub nanos: u32,
    /// The seconds by which the writer's clock was ahead of UTC, if that is known.
    pub offset: Option<i32>,
}

impl Timestamp {
    /// The moment at which a clock with this `offset` shows `time` on the day `days`.
    #[inline(always)]
    pub fn at(days: i32, time: u64, offset: Option<i32>) -> Self {
        let on_clock = i64::from(days) * SECONDS_PER_DAY + (time / NANOS_PER_SECOND) as i64;
        Self { seconds: on_clock - i64::from(offset.unwrap_or(0)), nanos: (time % NANOS_PER_SECOND) as u32, offset }
    }

    /// Days since 1970 and nanoseconds since midnight, in UTC if there is an offset.
    #[inline(always)]
    pub fn day_and_time(self) -> Option<(i32, u64)> {
        let (days, second) = (self.seconds.div_euclid(SECONDS_PER_DAY), self.seconds.rem_euclid(SECONDS_PER_DAY));
        Some((days.try_into().ok()?, second as u64 * NANOS_PER_SECOND + u64::from(self.nanos)))
    }
}
