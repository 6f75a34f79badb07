//! Exact decimal numbers.

/// So many digits always fit a `u64`.
const SHORT_DIGITS: usize = 19;

/// The powers of ten that an `f64` holds exactly, as it does integers up to `EXACT_IN_F64`.
const FLOAT_POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];
const EXACT_IN_F64: u128 = 1 << f64::MANTISSA_DIGITS;

/// The number `digits / 10^scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scaled {
    pub digits: i128,
    pub scale: u32,
}

impl Scaled {
    /// Reads digits with a sign, a point and an exponent, each if there is one. Returns `None` for other text,
    /// and for more digits than an `i128` holds.
    #[inline(always)]
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_short(text).or_else(|| Self::parse_long(text))
    }

    /// [`parse`](Self::parse) for a number of few digits, without a plus or an exponent.
    #[inline(always)]
    pub fn parse_short(text: &str) -> Option<Self> {
        let unsigned = text.as_bytes().strip_prefix(b"-");
        let (is_negative, text) = (unsigned.is_some(), unsigned.unwrap_or(text.as_bytes()));
        let (size, scale) = if text.len() <= size_of::<u64>() { parse_word(text)? } else { parse_words(text)? };
        Some(Self { digits: if is_negative { -i128::from(size) } else { size.into() }, scale })
    }

    fn parse_long(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let exponent: i16 = exponent.parse().ok()?;
        let with = |fraction: &str| {
            let digits: i128 = [whole, fraction].concat().parse().ok()?;
            match u32::try_from(fraction.len() as i64 - i64::from(exponent)) {
                Ok(scale) => Some(Self { digits, scale }),
                Err(_) => Self { digits, scale: fraction.len() as u32 }
                    .with_scale(exponent as u32)
                    .map(|scaled| Self { scale: 0, ..scaled }),
            }
        };
        let is_digits = fraction.bytes().all(|byte| byte.is_ascii_digit());
        with(fraction).or_else(|| with(fraction.trim_end_matches('0'))).filter(|_| is_digits)
    }

    /// The same number with `scale` digits after its point, if those are enough and fit.
    #[inline(always)]
    pub fn with_scale(self, scale: u32) -> Option<Self> {
        let digits = if scale == self.scale || self.digits == 0 {
            self.digits
        } else if scale > self.scale {
            self.digits.checked_mul(power_of_ten(scale - self.scale)?)?
        } else {
            let unit = power_of_ten(self.scale - scale)?;
            (self.digits % unit == 0).then(|| self.digits / unit)?
        };
        Some(Self { digits, scale })
    }

    /// The nearest number with at most `scale` digits after its point. Halves go away from zero, as in SQL.
    #[cfg(feature = "parquet")]
    pub fn rounded(self, scale: u32) -> Self {
        let Some(dropped) = self.scale.checked_sub(scale) else { return self };
        let digits = power_of_ten(dropped).map_or(0, |unit| {
            let is_past_half = (self.digits % unit).unsigned_abs() * 2 >= unit.unsigned_abs();
            self.digits / unit + if is_past_half { self.digits.signum() } else { 0 }
        });
        Self { digits, scale }
    }

    /// Whether the number has at most `precision` digits.
    #[cfg(feature = "parquet")]
    #[inline(always)]
    pub fn fits(self, precision: u32) -> bool {
        power_of_ten(precision).is_none_or(|bound| self.digits.unsigned_abs() < bound as u128)
    }

    /// The nearest float, if one division gives it: both sides are then exact, so it is rounded only once.
    #[inline(always)]
    pub fn to_float_if_short(self) -> Option<f64> {
        let divisor = FLOAT_POWERS.get(self.scale as usize)?;
        (self.digits.unsigned_abs() <= EXACT_IN_F64).then(|| self.digits as i64 as f64 / divisor)
    }

    /// Appends the number with all the digits of its scale, and no exponent.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        let (mut buffer, size, scale) = (itoa::Buffer::new(), self.digits.unsigned_abs(), self.scale as usize);
        let digits = match u64::try_from(size) {
            Ok(short) => buffer.format(short),
            Err(_) => buffer.format(size),
        };
        let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
        if self.digits < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if scale > 0 {
            out.push(b'.');
            out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
            out.extend_from_slice(fraction);
        }
    }
}

impl std::fmt::Display for Scaled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

#[inline(always)]
fn power_of_ten(exponent: u32) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let (mut powers, mut exponent) = ([1; 39], 1);
        while exponent < powers.len() {
            powers[exponent] = 10 * powers[exponent - 1];
            exponent += 1;
        }
        powers
    };
    POWERS.get(exponent as usize).copied()
}

/// The digits and the scale of a number without a sign, which has over eight bytes.
#[inline(always)]
fn parse_words(text: &[u8]) -> Option<(u64, u32)> {
    let (head, tail) = text.split_at(text.len() - size_of::<u64>());
    if head.len() <= size_of::<u64>()
        && let (Some((high, 0)), Some((low, scale))) = (parse_word(head), parse_word(tail))
    {
        return Some((high * if scale == 0 { 100_000_000 } else { 10_000_000 } + low, scale));
    }
    parse_digit_by_digit(text)
}

/// The same for any length.
#[inline]
fn parse_digit_by_digit(text: &[u8]) -> Option<(u64, u32)> {
    if text.len() > SHORT_DIGITS || !text.last()?.is_ascii_digit() {
        return None;
    }
    let (mut size, mut scale) = (0u64, 0);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => size = size * 10 + u64::from(byte - b'0'),
            b'.' if scale == 0 => scale = (text.len() - index - 1) as u32,
            _ => return None,
        }
    }
    Some((size, scale))
}

/// The same for up to eight bytes, all at once, since the end of a loop over them cannot be predicted.
#[inline(always)]
fn parse_word(text: &[u8]) -> Option<(u64, u32)> {
    const EACH: u64 = u64::MAX / 0xff;
    // Loads that overlap put the text at the end of a word. Its last byte is the highest.
    let (len, start) = (text.len(), 8 * (8 - text.len() as u32));
    let word = match (text.first_chunk(), text.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) << start | u64::from(u32::from_le_bytes(last)) << 32
        }
        _ => {
            u64::from(*text.last()?) << 56
                | u64::from(text[len / 2]) << (start + 8 * (len / 2) as u32)
                | u64::from(text[0]) << start
        }
    };
    // Each digit becomes its value, and the bytes before the text stay zero.
    let mut digits = word ^ (EACH * u64::from(b'0')) << start;
    let others = (digits | ((digits & (EACH * 0x7f)) + EACH * (0x80 - 10))) & (EACH * 0x80);
    let mut scale = 0;
    if others != 0 {
        let point = others.trailing_zeros() - 7;
        if others & (others - 1) != 0 || (word >> point) as u8 != b'.' || point == 56 {
            return None;
        }
        let before = (1 << point) - 1;
        (digits, scale) = ((digits & before) << 8 | digits & !before << 8, 7 - point / 8);
    }
    // Neighbours are joined into numbers of two digits, then of four, then of eight.
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32), scale))
}
