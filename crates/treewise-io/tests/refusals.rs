//! What cannot be read is refused, in words that are safe to print.

use std::io::Write;

use treewise_io::{IoError, Loaded, ReadOptions};
use treewise_prepare::Selection;

fn load(text: &str) -> Result<Loaded, IoError> {
    ReadOptions::default().read_bytes(text.as_bytes())
}

#[test]
fn a_known_format_that_is_not_read_is_named() {
    let message = |bytes: &[u8]| ReadOptions::default().read_bytes(bytes).unwrap_err().to_string();
    for (start, words) in [
        (&b"RF64\xff\xff\xff\xffWAVEds64\x1c\0"[..], ["RF64", "WAV"]),
        (b"fLaC\0\0\0\x22", ["FLAC", "ffmpeg"]),
        (b"ARROW1\0\0", ["Arrow", "CSV"]),
        (b"\xfd7zXZ\0", ["xz", "unpack"]),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", [".xls ", ".xlsx"]),
        (b"GDF 2.20\0", ["GDF", "MNE"]),
        (b"MATLAB 7.3 MAT-file", ["MATLAB", "MNE"]),
        (b"[{\"a\": 1}]", ["JSON", "CSV"]),
    ] {
        assert!(words.iter().all(|word| message(start).contains(word)), "{}", message(start));
    }
    for (part, name) in [("arr_0.npy", ".npz"), ("table.csv", "zip archive")] {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file(part, zip::write::SimpleFileOptions::default()).unwrap();
        assert!(message(&archive.finish().unwrap().into_inner()).contains(name));
    }
    let mut file = tempfile::Builder::new().suffix(".fdt").tempfile().unwrap();
    file.write_all(&[0, 0, 0x80, 0x3f]).unwrap();
    assert!(ReadOptions::default().read(file.path()).unwrap_err().to_string().contains("EEGLAB"));
    assert_eq!(load("PAR1,ID3\n1,2\n").unwrap().table.names(), ["PAR1", "ID3"]);
}

#[test]
fn no_message_carries_an_escape_byte() {
    let table = load("\x1b[2Ja,b\n1,2\n\x1b[31m,3\n4,5\n").unwrap().table;
    let header = "{'descr': '\x1b[2J', 'fortran_order': \x1b, 'shape': (1,), }\n".replace('[', "]");
    let array = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()];
    let messages = [
        Selection::default().apply(&table).unwrap_err().to_string(),
        table.find("c").unwrap_err().to_string(),
        load("\x1b,\x1b\n1,2\n").unwrap().notes.concat(),
        ReadOptions::default().read_bytes(&array.concat()).unwrap_err().to_string(),
        ReadOptions::default().read_together(&["\x1b[2J"]).unwrap_err().to_string(),
    ];
    assert!(messages.iter().all(|text| !text.is_empty() && !text.contains('\x1b')), "{messages:?}");
}

#[cfg(unix)]
#[test]
fn a_pipe_is_not_read_in_pieces() {
    use std::os::fd::AsRawFd;

    let (reader, _writer) = std::io::pipe().unwrap();
    let pieces = ReadOptions::default().read_in_pieces(format!("/dev/fd/{}", reader.as_raw_fd()));
    assert!(matches!(pieces, Err(IoError::NotAFile)));
}
