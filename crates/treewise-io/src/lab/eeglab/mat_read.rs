//! Reading a MAT-file of level 5: elements, each a type, a size and its data.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::refuse;
use super::value::{
    ARRAY, CELL_CLASS, CHAR_CLASS, COMPRESSED, Content, DOUBLE, DOUBLE_CLASS, INT8, INT32, LOGICAL,
    SINGLE, STRUCT_CLASS, UINT16, UINT32, UTF8, UTF16, Value,
};
use crate::IoError;
use crate::lab::encoding::{ByteOrder, Encoding, text};

const HEADER: usize = 128;
const MOST_DEPTH: usize = 64;
/// The most arrays in a file, and the most variables. A few compressed bytes can claim any number.
const MOST_ARRAYS: usize = 1 << 23;
const MOST_VARIABLES: usize = 1 << 12;
const LAST_NUMERIC_CLASS: usize = 15;
const COMPLEX: usize = 0x800;

fn damaged<T>() -> Result<T, IoError> {
    refuse("it is cut short or damaged; copy it again")
}

struct Reader {
    order: ByteOrder,
    arrays: usize,
}

impl Reader {
    /// Takes the next element from `rest`, and returns its type and its data.
    fn element<'a>(&self, rest: &mut &'a [u8]) -> Result<(usize, &'a [u8]), IoError> {
        let Some((tag, body)) = rest.split_at_checked(8) else { return damaged() };
        let [kind, size] = [&tag[..4], &tag[4..]].map(|word| self.order.unsigned(word) as usize);
        // Up to four bytes fit in the tag, whose first word then holds their size too.
        let (data, taken) = match kind >> 16 {
            0 if kind == COMPRESSED => (body.get(..size), size),
            0 => (body.get(..size), size.next_multiple_of(8)),
            size => (tag[4..].get(..size), 0),
        };
        *rest = body.get(taken..).unwrap_or_default();
        data.map_or_else(damaged, |data| Ok((kind & 0xffff, data)))
    }

    fn decode(&self, (kind, data): (usize, &[u8])) -> Result<Vec<f64>, IoError> {
        let encoding = match kind {
            INT8 => Encoding::Signed(1),
            2 => Encoding::Unsigned(1),
            3 => Encoding::Signed(2),
            UINT16 | UTF16 => Encoding::Unsigned(2),
            INT32 => Encoding::Signed(4),
            UINT32 => Encoding::Unsigned(4),
            SINGLE => Encoding::Single,
            DOUBLE => Encoding::Double,
            12 => Encoding::Signed(8),
            13 => Encoding::Unsigned(8),
            _ => {
                return refuse(format!("it has numbers of the unknown type {kind}; save it again"));
            }
        };
        Ok(encoding.decode(data, self.order).collect())
    }

    fn counts(&self, rest: &mut &[u8]) -> Result<Vec<usize>, IoError> {
        Ok(self.decode(self.element(rest)?)?.into_iter().map(|count| count as usize).collect())
    }

    fn text(&self, element: (usize, &[u8])) -> Result<String, IoError> {
        if element.0 == UTF8 {
            return Ok(text(element.1));
        }
        let units = Vec::from_iter(self.decode(element)?.into_iter().map(|unit| unit as u16));
        Ok(String::from_utf16_lossy(&units))
    }

    /// So many arrays in a row. Each takes some bytes, so a false `count` soon fails.
    fn arrays(
        &mut self,
        mut rest: &[u8],
        count: usize,
        depth: usize,
    ) -> Result<Vec<Value>, IoError> {
        (0..count).map(|_| Ok(self.array(self.element(&mut rest)?.1, depth + 1)?.1)).collect()
    }

    /// An array's name and value. Objects and sparse or complex arrays are taken as empty.
    fn array(&mut self, mut rest: &[u8], depth: usize) -> Result<(String, Value), IoError> {
        self.arrays += 1;
        if depth > MOST_DEPTH || self.arrays > MOST_ARRAYS {
            return refuse("it has too many arrays, or nests them too deeply; export it as EDF");
        }
        let flags = if rest.is_empty() { Vec::new() } else { self.counts(&mut rest)? };
        let flags = flags.first().copied().unwrap_or(0);
        if !(CELL_CLASS..=LAST_NUMERIC_CLASS).contains(&(flags & 0xff)) {
            return Ok((String::new(), Value::empty()));
        }
        let (shape, name) = (self.counts(&mut rest)?, text(self.element(&mut rest)?.1));
        let count = shape.iter().fold(1, |count: usize, &size| count.saturating_mul(size));
        let content = match flags & 0xff {
            CELL_CLASS => Content::Cells(self.arrays(rest, count, depth)?),
            STRUCT_CLASS => {
                let length = self.counts(&mut rest)?.first().map_or(1, |&length| length.max(1));
                let name =
                    |padded: &[u8]| text(padded.split(|&byte| byte == 0).next().unwrap_or(&[]));
                let names = self.element(&mut rest)?.1.chunks_exact(length).take(MOST_VARIABLES);
                let names = Vec::from_iter(names.map(name));
                let fields = self.arrays(rest, count.saturating_mul(names.len()), depth)?;
                Content::Structures(names, fields)
            }
            CHAR_CLASS => Content::Text(self.text(self.element(&mut rest)?)?),
            DOUBLE_CLASS.. if flags & COMPLEX == 0 => {
                match self.decode(self.element(&mut rest)?)? {
                    values if values.len() != count => return damaged(),
                    values if flags & LOGICAL == 0 => Content::Numbers(values),
                    values => Content::Logical(values.iter().map(|&value| value != 0.0).collect()),
                }
            }
            _ => return Ok((name, Value::empty())),
        };
        Ok((name, Value { shape, content }))
    }

    /// The one element in some compressed `data`, which is read no further than its tag says.
    fn inflate(&self, data: &[u8]) -> Result<Vec<u8>, IoError> {
        let (mut stream, mut bytes) = (ZlibDecoder::new(data), vec![0; 8]);
        let size = stream.read_exact(&mut bytes).map(|()| self.order.unsigned(&bytes[4..]));
        // One more byte takes the stream to its end, where its checksum is.
        let read = size.and_then(|size| stream.take(size + 1).read_to_end(&mut bytes));
        read.map_or_else(|_| damaged(), |_| Ok(bytes))
    }
}

/// The file's variables, as the fields of one structure.
pub(super) fn variables(file: &[u8]) -> Result<Value, IoError> {
    let order = match file.get(HEADER - 2..HEADER) {
        Some(b"IM") => ByteOrder::Little,
        Some(b"MI") => ByteOrder::Big,
        _ => return damaged(),
    };
    let (mut reader, mut all) = (Reader { order, arrays: 0 }, Value::structure());
    let mut rest = &file[HEADER..];
    for _ in 0..MOST_VARIABLES {
        if rest.is_empty() {
            break;
        }
        let (name, value) = match reader.element(&mut rest)? {
            (COMPRESSED, data) => {
                reader.array(reader.element(&mut &reader.inflate(data)?[..])?.1, 0)?
            }
            (ARRAY, data) => reader.array(data, 0)?,
            _ => return damaged(),
        };
        all.set(&name, value);
    }
    Ok(all)
}
