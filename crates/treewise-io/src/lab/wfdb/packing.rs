//! How the samples are packed in a file of signals.

use crate::lab::encoding::{ByteOrder, Encoding};

/// One of the formats, which headers name by number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// Format 8: a byte for each change.
    Differences,
    /// Whole bytes. Unsigned values count up from the least.
    Plain(Encoding, ByteOrder),
    /// Format 212: two samples of 12 bits in three bytes.
    Pairs,
    /// Format 310: three samples of 10 bits in two words of 16.
    SplitTriples,
    /// Format 311: the same in one word of 32.
    Triples,
}

impl Packing {
    pub(super) fn named(format: &str) -> Option<Self> {
        let little = |encoding| Self::Plain(encoding, ByteOrder::Little);
        Some(match format {
            "8" => Self::Differences,
            "16" => little(Encoding::Signed(2)),
            "24" => little(Encoding::Signed(3)),
            "32" => little(Encoding::Signed(4)),
            "61" => Self::Plain(Encoding::Signed(2), ByteOrder::Big),
            "80" => little(Encoding::Unsigned(1)),
            "160" => little(Encoding::Unsigned(2)),
            "212" => Self::Pairs,
            "310" => Self::SplitTriples,
            "311" => Self::Triples,
            _ => return None,
        })
    }

    /// So many samples fill so many bytes.
    pub(super) fn group(self) -> [usize; 2] {
        match self {
            Self::Differences => [1, 1],
            Self::Plain(encoding, _) => [1, encoding.width()],
            Self::Pairs => [2, 3],
            Self::SplitTriples | Self::Triples => [3, 4],
        }
    }

    /// The stored values. The least that a format can hold marks a missing sample, and becomes NaN.
    pub(super) fn unpack(self, bytes: &[u8]) -> Vec<f64> {
        let signed = |field: u64, bits: u32| match (field << (64 - bits)) as i64 {
            i64::MIN => f64::NAN,
            value => (value >> (64 - bits)) as f64,
        };
        let words = |size: usize| bytes.chunks(size).map(|word| ByteOrder::Little.unsigned(word));
        match self {
            Self::Differences => Encoding::Signed(1).decode(bytes, ByteOrder::Little).collect(),
            Self::Plain(encoding, order) => {
                let bits = 8 * encoding.width() as u32;
                let flip = u64::from(matches!(encoding, Encoding::Unsigned(_))) << (bits - 1);
                let samples = bytes.chunks_exact(encoding.width());
                samples.map(|sample| signed(order.unsigned(sample) ^ flip, bits)).collect()
            }
            Self::Pairs => {
                let fields = words(3).flat_map(|word| [word, word >> 16 | word >> 4 & 0xf00]);
                fields.take(2 * bytes.len() / 3).map(|field| signed(field, 12)).collect()
            }
            Self::SplitTriples | Self::Triples => {
                let fields = words(4).flat_map(|word| match self {
                    Self::Triples => [word, word >> 10, word >> 20],
                    _ => [word >> 1, word >> 17, word >> 11 & 0x1f | word >> 27 << 5],
                });
                fields.take(3 * bytes.len() / 4).map(|field| signed(field, 10)).collect()
            }
        }
    }
}
