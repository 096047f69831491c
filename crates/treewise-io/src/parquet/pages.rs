//! The pages of one column, unpacked. The library's own zstd is written in C, so ours is another.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use ruzstd::decoding::StreamingDecoder;

/// The format's own limit on a page.
const MOST_BYTES: u64 = i32::MAX as u64;

/// The pages of a `chunk` of so many `rows`.
pub(super) fn pages(
    file: &Bytes,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> Result<Box<dyn PageReader>> {
    let open = |chunk| SerializedPageReader::new(Arc::new(file.clone()), chunk, rows, None);
    match chunk.compression() {
        Compression::ZSTD(_) => {
            let raw = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
            Ok(Box::new(ZstdPages(open(&raw.build()?)?)))
        }
        _ => Ok(Box::new(open(chunk)?)),
    }
}

struct ZstdPages(SerializedPageReader<Bytes>);

/// Unpacks all of a page's `bytes` after the first `plain` ones.
fn unpack(bytes: &mut Bytes, plain: usize) -> Result<()> {
    let cut = bytes.split_at_checked(plain);
    let (plain, mut packed) = cut.ok_or(ParquetError::EOF("a page is cut short".into()))?;
    let mut all = plain.to_vec();
    while !packed.is_empty() {
        let frame = StreamingDecoder::new(&mut packed);
        let frame = frame.map_err(|error| ParquetError::External(error.into()))?;
        frame.take(MOST_BYTES.saturating_sub(all.len() as u64)).read_to_end(&mut all)?;
    }
    *bytes = all.into();
    Ok(())
}

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => unpack(buf, 0)?,
            Some(Page::DataPageV2 {
                buf,
                def_levels_byte_len: definitions,
                rep_levels_byte_len: repetitions,
                is_compressed: true,
                ..
            }) => unpack(buf, *definitions as usize + *repetitions as usize)?,
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for ZstdPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
