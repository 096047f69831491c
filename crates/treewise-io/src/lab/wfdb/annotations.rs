//! Annotations in the MIT format: words of 16 bits, each a code of 6 and a number of 10.

use treewise_prepare::Event;

use crate::lab::encoding::{ByteOrder, text};

/// The symbol of each code, from 1.
const SYMBOLS: &[u8; 41] = b"NLRaVFJASEj/Q~ | sT*D\"=pB^t+u?![]en@xf()r";
/// The code before a long interval.
const SKIP: u64 = 59;
/// The code before some text on the last annotation. The three codes before it set its other fields.
const TEXT: u64 = 63;

/// The events of a record with so many frames a second. Each text is a symbol, and any words.
pub(super) fn events(mut bytes: &[u8], mut rate: f64) -> Vec<Event> {
    let (mut found, mut time) = (Vec::<(f64, String)>::new(), 0.0);
    while let Some((word, rest)) = bytes.split_first_chunk().filter(|(word, _)| **word != [0, 0]) {
        let word = ByteOrder::Little.unsigned(word);
        let (code, number) = (word >> 10, (word & 0x3ff) as usize);
        bytes = rest;
        match code {
            SKIP => {
                let Some((&[a, b, c, d], rest)) = rest.split_first_chunk() else { break };
                (time, bytes) = (time + f64::from(i32::from_le_bytes([c, d, a, b])), rest);
            }
            TEXT => {
                let words = text(rest.get(..number).unwrap_or_default());
                let words = words.trim_end_matches('\0');
                bytes = rest.get(number.next_multiple_of(2)..).unwrap_or_default();
                if let Some(setting) = words.strip_prefix("## ") {
                    found.pop();
                    let stated = setting.strip_prefix("time resolution: ").map(str::parse);
                    rate = stated.and_then(Result::ok).unwrap_or(rate);
                } else if let Some((_, symbol)) = found.last_mut().filter(|_| !words.is_empty()) {
                    *symbol += &format!(" {words}");
                }
            }
            60..TEXT => {}
            _ => {
                time += number as f64;
                let symbol = SYMBOLS.get((code as usize).wrapping_sub(1)).filter(|&&x| x != b' ');
                let symbol = symbol.map_or(code.to_string(), |&symbol| char::from(symbol).into());
                found.extend((code > 0).then_some((time, symbol)));
            }
        }
    }
    found.into_iter().map(|(time, text)| Event::new(time / rate, 0.0, text)).collect()
}
