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
    let digits = word ^ 0x3030_3030_3030_3030;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// Appends the leading digits of `bytes` to `mantissa`, and gives the bytes after them.
#[inline]
fn take_digits<'a>(mut bytes: &'a [u8], mantissa: &mut u64) -> &'a [u8] {
    while let Some((word, rest)) = bytes.split_first_chunk()
        && let Some(value) = eight_digits(u64::from_le_bytes(*word))
    {
        (*mantissa, bytes) = (mantissa.wrapping_mul(100_000_000).wrapping_add(value), rest);
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (*mantissa, bytes) = (mantissa.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
    }
    bytes
}

fn exponent_of(suffix: &[u8]) -> Option<i32> {
    let (sign, digits) = match suffix {
        [] => return Some(0),
        [b'e' | b'E', b'-', digits @ ..] => (-1, digits),
        [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => (1, digits),
        _ => return None,
    };
    let mut size = 0;
    let is_whole = take_digits(digits, &mut size).is_empty() && (1..=3).contains(&digits.len());
    is_whole.then(|| sign * size as i32)
}

/// An `f64` in units of a numeral's last digit, as `value / 2^shift`.
pub(crate) struct Scaled {
    value: u128,
    shift: u32,
    /// The distance to the next `f64`, in the units of `value`.
    spacing: u128,
}

impl Scaled {
    /// The size of `value` times `10^power`, exactly, where 128 bits can hold it.
    #[inline]
    pub(crate) fn new(value: f64, power: i32) -> Option<Self> {
        let bits = value.abs().to_bits();
        let spacing = *FIVES.get(usize::try_from(power).ok()?)?;
        let shift = u32::try_from(1075 - (bits >> 52) as i32 - power).ok()?;
        let fraction = u128::from((bits & FRACTION) + FRACTION + 1);
        (shift < 120).then(|| Self { value: fraction * spacing, shift, spacing })
    }

    /// Twice the distance to a whole `number`. The number must be near, so that no bit is lost.
    #[inline]
    fn twice_distance(&self, number: u128) -> u128 {
        self.value.abs_diff(number << self.shift) << 1
    }

    /// Whether `number` is the nearest whole number, with no tie.
    #[inline]
    pub(crate) fn rounds_to(&self, number: u128) -> bool {
        self.twice_distance(number) < 1 << self.shift
    }

    /// Whether `number` would read as another `f64`.
    #[inline]
    pub(crate) fn differs_from(&self, number: u64) -> bool {
        self.twice_distance(number.into()) > self.spacing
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
        let is_fraction = *unsigned.first()? == b'0';
        if whole_digits == 0 || (is_fraction && whole_digits > 1) {
            return None;
        }
        let (mut decimals, mut leading_zeros) = (0, usize::from(is_fraction));
        if let Some(fraction) = suffix.strip_prefix(&[mark]) {
            suffix = take_digits(fraction, &mut mantissa);
            decimals = Some(fraction.len() - suffix.len()).filter(|&count| count > 0)?;
            if is_fraction {
                leading_zeros += fraction.iter().take_while(|&&digit| digit == b'0').count();
            }
        }
        let (significant, exponent) =
            (whole_digits + decimals - leading_zeros, exponent_of(suffix)?);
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
        let Scaled { value, shift, spacing } = Scaled::new(f64::from_bits(bits), self.power())?;
        let twice_error = ((u128::from(self.mantissa) << shift) as i128 - value as i128) << 1;
        let spacing = spacing as i128;
        let step = i64::from(twice_error > spacing) - i64::from(twice_error < -spacing);
        // A tie has a rule of its own, and the spacing changes at a power of two.
        let is_nearest = twice_error.abs() != spacing && twice_error.abs() < 3 * spacing;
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
