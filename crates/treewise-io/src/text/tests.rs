//! Where the text is cut never changes its table.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The table and its notes, or the message. It is printed because NaN does not equal itself.
fn outcome(size: usize, bytes: &[u8]) -> String {
    // Settling the dialect from the bytes would read so short a text in one go.
    let options = ReadOptions::default();
    let dialect = Dialect::detect("a,b,c\n1,2,3\n", &options).unwrap();
    let text = Text { stretches: Stretches::new(&options, size).unwrap(), dialect };
    match text.whole(Cursor::new(bytes)) {
        Ok(loaded) => format!("{:?} {:?}", loaded.table, loaded.notes),
        Err(error) => error.to_string(),
    }
}

const ROWS: [&str; 14] = [
    "1.5,2,x",
    "-3,NA,é",
    "4,none,\"two\nlines\"",
    "5,6,\"a \"\"b\"\"\n7,8,c\"",
    "6,7,12\" wide",
    "\"7\",oops,\"\n\n\"",
    "",
    ",,",
    "# aside",
    "Total,9,",
    "Total,9,",
    "8,9,x",
    "8,9,x",
    "8,9,x",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn small_stretches_give_what_one_stretch_does(
        rows in prop::collection::vec(prop::sample::select(&ROWS[..]), 0..12),
        last in prop::sample::select(&["", "\n", "\nTotal,1,\n\n", "\n1,2", "\n1,2,\"x\n3,4,y"][..]),
        end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        is_wide: bool,
        size in 1..40usize,
    ) {
        let text = format!("a,b,c\n1,2,3\n{}{last}", rows.join("\n"));
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = format!("\u{feff}{}", text.replace('\n', end));
        let bytes: Vec<u8> = if is_wide { wide(&saved) } else { saved.into() };
        prop_assert_eq!(outcome(size, &bytes), outcome(1 << 16, text.as_bytes()));
    }
}
