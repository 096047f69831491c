//! Writing a MAT-file of level 5.

use std::io::Write;

use super::value::{
    ARRAY, CELL_CLASS, CHAR_CLASS, Content, DOUBLE, DOUBLE_CLASS, INT8, INT32, LOGICAL, SINGLE,
    SINGLE_CLASS, STRUCT_CLASS, UINT16, UINT32, UTF16, Value,
};
use crate::IoError;

const UINT8: usize = 2;
const UINT8_CLASS: usize = 9;
/// The room for a field's name, with its closing zero.
const NAME_LENGTH: usize = 64;

fn words(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect()
}

fn element(kind: usize, data: &[u8], out: &mut Vec<u8>) {
    // MATLAB insists that a short element share the eight bytes of its tag.
    let is_small = (1..=4).contains(&data.len());
    out.extend(if is_small {
        words(&[data.len() << 16 | kind])
    } else {
        words(&[kind, data.len()])
    });
    out.extend(data);
    out.resize(out.len().next_multiple_of(8), 0);
}

fn array(name: &str, value: &Value, out: &mut Vec<u8>) {
    let class = match value.content {
        Content::Numbers(_) => DOUBLE_CLASS,
        Content::Logical(_) => UINT8_CLASS | LOGICAL,
        Content::Singles(_) => SINGLE_CLASS,
        Content::Text(_) => CHAR_CLASS,
        Content::Cells(_) => CELL_CLASS,
        Content::Structures(..) => STRUCT_CLASS,
    };
    out.extend(words(&[ARRAY, 0]));
    let start = out.len();
    element(UINT32, &words(&[class, 0]), out);
    element(INT32, &words(&value.shape), out);
    element(INT8, name.as_bytes(), out);
    match &value.content {
        Content::Numbers(values) => {
            element(DOUBLE, &Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes())), out);
        }
        Content::Logical(values) => {
            element(UINT8, &Vec::from_iter(values.iter().map(|&x| u8::from(x))), out);
        }
        Content::Singles(bytes) => element(SINGLE, bytes, out),
        Content::Text(text) => {
            let units = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
            element(if text.is_ascii() { UINT16 } else { UTF16 }, &units, out);
        }
        Content::Cells(cells) => cells.iter().for_each(|cell| array("", cell, out)),
        Content::Structures(names, fields) => {
            let padded = names.iter().flat_map(|name| {
                name.bytes().take(NAME_LENGTH - 1).chain(std::iter::repeat(0)).take(NAME_LENGTH)
            });
            element(INT32, &words(&[NAME_LENGTH]), out);
            element(INT8, &Vec::from_iter(padded), out);
            fields.iter().for_each(|field| array("", field, out));
        }
    }
    let size = words(&[out.len() - start]);
    out[start - 4..start].copy_from_slice(&size);
}

/// Writes a file that holds one variable.
pub(super) fn write(name: &str, value: &Value, out: &mut dyn Write) -> Result<(), IoError> {
    let mut bytes = format!("{:116}", "MATLAB 5.0 MAT-file, written by treewise").into_bytes();
    bytes.extend(b"\0\0\0\0\0\0\0\0\0\x01IM");
    array(name, value, &mut bytes);
    if i32::try_from(bytes.len()).is_err() {
        return Err(IoError::Unwritable("a .set holds under 2 GB; write .vhdr".into()));
    }
    Ok(out.write_all(&bytes)?)
}
