//! Numbers of a fixed width, in either byte order.

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    /// An integer of so many bytes, in two's complement.
    Signed(usize),
    Unsigned(usize),
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The number in up to eight `bytes`.
    pub(super) fn unsigned(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        match self {
            Self::Big => bytes.iter().fold(0, append),
            Self::Little => bytes.iter().rev().fold(0, append),
        }
    }
}

impl Encoding {
    pub(super) fn width(self) -> usize {
        match self {
            Self::Signed(width) | Self::Unsigned(width) => width,
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// The step between two stored values, which is 0 for floats.
    pub(super) fn step(self) -> f64 {
        f64::from(matches!(self, Self::Signed(_) | Self::Unsigned(_)))
    }

    /// Each whole number in `bytes`.
    pub(super) fn decode(self, bytes: &[u8], order: ByteOrder) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.width()).map(move |bytes| {
            let (bits, spare) = (order.unsigned(bytes), 64 - 8 * bytes.len());
            match self {
                Self::Signed(_) => ((bits << spare) as i64 >> spare) as f64,
                Self::Unsigned(_) => bits as f64,
                Self::Single => f32::from_bits(bits as u32).into(),
                Self::Double => f64::from_bits(bits),
            }
        })
    }
}

/// Text in a format that prescribes ASCII or UTF-8.
pub(super) fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into()
}

/// Text in a format that prescribes Latin-1, or the code page of western Windows.
pub(super) fn latin_text(bytes: &[u8]) -> String {
    encoding_rs::WINDOWS_1252.decode(bytes).0.into()
}

/// The lines of `text`, under any system's line ends.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}
