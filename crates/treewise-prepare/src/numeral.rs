//! The digits of a plain decimal number, as a cell spells them.

/// The most digits that a `u64` always holds.
const MOST_DIGITS: usize = 19;
/// Decimals of up to so many digits each have their own `f64`.
pub(crate) const SAFE_DIGITS: usize = 15;

/// The bits of an `f64` that hold its fraction.
const FRACTION: u64 = (1 << 52) - 1;

/// The first powers of `base`.
const fn powers<const N: usize>(base: u128) -> [u128; N] {
    let (mut powers, mut k) = ([1; N], 1);
    while k < N {
        powers[k] = powers[k - 1] * base;
        k += 1;
    }
    powers
}

/// The powers of five whose product with the 53 bits of an `f64` fits in 126 bits.
const FIVES: [u128; 32] = powers(5);
/// Up to this power of five, a few times the power fits in an `i64`.
const MOST_SHORT_POWER: i32 = 25;
/// The powers of ten that a `u64` holds.
pub(crate) const WHOLE_TENS: [u128; 20] = powers(10);
/// Eight ASCII zeros.
const ZEROS: u64 = 0x3030_3030_3030_3030;
/// The powers of ten that an `f64` holds exactly.
const TENS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// A number such as `-12.50` or `1.2e-05`: no plus sign, no leading zero, and up to 19 digits.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    is_negative: bool,
    /// All the digits as one whole number.
    pub(crate) mantissa: u64,
    /// The digits before the decimal mark.
    pub whole_digits: usize,
    /// The digits after the decimal mark.
    pub decimals: usize,
    /// The digits from the first that is not zero.
    pub(crate) significant: usize,
    /// The exponent from its letter on. It is empty if there is no exponent.
    pub(crate) suffix: &'a [u8],
    pub(crate) exponent: i32,
}

/// The value of eight ASCII digits, with the first in the lowest byte.
#[inline]
fn eight_digits(word: u64) -> Option<u64> {
    let digits = word ^ ZEROS;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// The value of the last `count` bytes of `cell`, if they are under eight and all digits. It has no
/// loop, whose varying length would be mispredicted.
#[inline]
fn last_digits(cell: &[u8], count: usize) -> Option<u64> {
    let word = u64::from_le_bytes(*cell.last_chunk().filter(|_| count < 8)?);
    let earlier = u64::MAX >> (8 * count);
    eight_digits(word & !earlier | ZEROS & earlier)
}

/// Appends the leading digits of `bytes` to `mantissa` eight at a time, and gives the other bytes.
#[inline]
fn take_eights<'a>(mut bytes: &'a [u8], mantissa: &mut u64) -> &'a [u8] {
    while let Some((word, rest)) = bytes.split_first_chunk()
        && let Some(value) = eight_digits(u64::from_le_bytes(*word))
    {
        (*mantissa, bytes) = (mantissa.wrapping_mul(100_000_000).wrapping_add(value), rest);
    }
    bytes
}

/// Appends the leading digits of `bytes` to `mantissa`, and gives the bytes after them.
#[inline]
fn take_digits<'a>(mut bytes: &'a [u8], mantissa: &mut u64) -> &'a [u8] {
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (*mantissa, bytes) = (mantissa.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
    }
    bytes
}

fn exponent_of(suffix: &[u8]) -> Option<i32> {
    let (sign, digits) = match suffix {
        [b'e' | b'E', b'-', digits @ ..] => (-1, digits),
        [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => (1, digits),
        _ => return None,
    };
    let mut size = 0;
    let is_whole = take_digits(digits, &mut size).is_empty() && (1..=3).contains(&digits.len());
    is_whole.then(|| sign * size as i32)
}

/// How far a decimal number lies above an `f64`, in units of the decimal's last digit.
pub(crate) struct Residual {
    pub(crate) error: f64,
    /// The distance from the `f64` to the next one.
    pub(crate) spacing: f64,
}

/// A relative margin that covers the rounding of a [`Residual`], and keeps ties out.
pub(crate) const MARGIN: f64 = 1e-9;

impl Residual {
    /// The residual of `mantissa / 10^power`, which must lie within a few steps of `value`'s size.
    #[inline]
    pub(crate) fn new(mantissa: u64, power: i32, value: f64) -> Option<Self> {
        let bits = value.abs().to_bits();
        let five = *FIVES.get(usize::try_from(power).ok()?)?;
        let shift =
            u32::try_from(1075 - (bits >> 52) as i32 - power).ok().filter(|&shift| shift < 120)?;
        // Times 10^power, the value is fraction × five / 2^shift.
        let fraction = bits & FRACTION | 1 << 52;
        let (error, spacing) = if power <= MOST_SHORT_POWER {
            // The difference is small, so the bits that overflow cancel.
            let error =
                mantissa.unbounded_shl(shift).wrapping_sub(fraction.wrapping_mul(five as u64));
            (error as i64 as f64, five as i64 as f64)
        } else {
            let error = (u128::from(mantissa) << shift).wrapping_sub(u128::from(fraction) * five);
            (error as i128 as f64, five as f64)
        };
        let unit = f64::from_bits(u64::from(1023 - shift) << 52);
        Some(Self { error: error * unit, spacing: spacing * unit })
    }

    /// Whether the `f64` rounds to the decimal, with no tie.
    #[inline]
    pub(crate) fn is_rounding(&self) -> bool {
        self.error.abs() < 0.5 - MARGIN
    }
}

impl<'a> Numeral<'a> {
    /// The numeral that is all of `cell`, under this decimal `mark`.
    #[inline]
    pub fn scan(cell: &'a str, mark: u8) -> Option<Self> {
        let is_negative = cell.starts_with('-');
        let (unsigned, mut mantissa) = (&cell.as_bytes()[usize::from(is_negative)..], 0);
        let mut suffix = take_digits(unsigned, &mut mantissa);
        let whole_digits = unsigned.len() - suffix.len();
        if whole_digits == 0 || (whole_digits > 1 && unsigned[0] == b'0') {
            return None;
        }
        let mut decimals = 0;
        if let Some(fraction) = suffix.strip_prefix(&[mark]) {
            suffix = take_eights(fraction, &mut mantissa);
            suffix = match last_digits(cell.as_bytes(), suffix.len()) {
                Some(value) => {
                    mantissa =
                        mantissa.wrapping_mul(WHOLE_TENS[suffix.len()] as u64).wrapping_add(value);
                    &[]
                }
                None => take_digits(suffix, &mut mantissa),
            };
            decimals = Some(fraction.len() - suffix.len()).filter(|&count| count > 0)?;
        }
        let significant = match whole_digits + decimals {
            ..=MOST_DIGITS => mantissa.checked_ilog10().map_or(0, |power| power as usize + 1),
            // The mantissa may have overflowed, so the digits are counted.
            all => {
                let zeros =
                    unsigned.iter().filter(|&&byte| byte != mark).take_while(|&&byte| byte == b'0');
                all - zeros.count()
            }
        };
        let exponent = if suffix.is_empty() { 0 } else { exponent_of(suffix)? };
        (significant <= MOST_DIGITS && decimals < 400).then_some(Self {
            is_negative,
            mantissa,
            whole_digits,
            decimals,
            significant,
            suffix,
            exponent,
        })
    }

    /// The numeral is its mantissa over ten to this power.
    #[inline]
    pub(crate) fn power(&self) -> i32 {
        self.decimals as i32 - self.exponent
    }

    /// The nearest `f64`, for the usual numerals whose digits give it without a second reading.
    #[inline]
    pub fn quick_value(&self) -> Option<f64> {
        let divisor = TENS.get(usize::try_from(self.power()).ok()?)?;
        // A short mantissa is exact, so its quotient is rounded only once.
        let mut bits = (self.mantissa as f64 / divisor).to_bits();
        if self.significant > SAFE_DIGITS {
            bits = self.corrected(bits)?;
        }
        Some(f64::from_bits(bits | u64::from(self.is_negative) << 63))
    }

    /// The `bits` of an estimate or of a neighbour, whichever is provably nearest to the numeral.
    #[inline]
    fn corrected(&self, bits: u64) -> Option<u64> {
        let Residual { error, spacing } =
            Residual::new(self.mantissa, self.power(), f64::from_bits(bits))?;
        let step = i64::from(error > 0.5 * spacing) - i64::from(error < -0.5 * spacing);
        // A tie has a rule of its own, and the spacing changes at a power of two.
        let is_nearest = (error - step as f64 * spacing).abs() < (0.5 - MARGIN) * spacing;
        let is_regular = (2..FRACTION - 1).contains(&(bits & FRACTION));
        (is_nearest && is_regular).then(|| bits.wrapping_add_signed(step))
    }

    /// Whether the digits before the decimal mark are a lone zero.
    #[inline]
    pub fn starts_with_zero(&self) -> bool {
        self.significant <= self.decimals
    }

    /// Whether there is an exponent.
    #[inline]
    pub fn has_exponent(&self) -> bool {
        !self.suffix.is_empty()
    }
}
