//! Documents and UPOs as they are stored: Zstandard, with a dictionary of KSeF's element names. Without one a short
//! invoice would shrink by only half.

use std::cell::RefCell;
use std::sync::LazyLock;

use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

use super::sql::{Column, Param, Value};

/// It is part of format 2, and must never change. Another dictionary needs another [`MARK`].
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");
/// Version 0.1.0 stored bytes as they were, and no document starts with these.
const MARK: &[u8] = b"\0SZ1";
/// For a short document and a long one. A negative level builds no Huffman table, which would take a third of a short
/// one's time to save it 60 bytes.
const LEVELS: [i32; 2] = [-1, 3];
const MAX_SHORT_BYTES: usize = 4_000;
/// Far above any document or page of a UPO. It bounds what damaged bytes can expand to.
const MAX_EXPANDED_BYTES: u64 = 200_000_000;

static FOR_WRITING: LazyLock<[EncoderDictionary<'static>; 2]> =
    LazyLock::new(|| LEVELS.map(|level| EncoderDictionary::copy(DICTIONARY, level)));
static FOR_READING: LazyLock<DecoderDictionary<'static>> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static COMPRESSORS: RefCell<[Compressor<'static>; 2]> =
        RefCell::new(FOR_WRITING.each_ref().map(|one| new_compressor(one).expect("the settings are valid")));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_prepared_dictionary(&FOR_READING).expect("the dictionary is valid"));
}

fn new_compressor(dictionary: &'static EncoderDictionary<'static>) -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::with_prepared_dictionary(dictionary)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true)).map(|()| compressor)
}

pub(crate) struct Compressed(Vec<u8>);

impl Compressed {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let level = usize::from(bytes.len() > MAX_SHORT_BYTES);
        let frame = COMPRESSORS.with_borrow_mut(|compressors| compressors[level].compress(bytes));
        Self([MARK, &frame.expect("compressing in memory cannot fail")].concat())
    }

    /// `None` if the stored value is compressed already.
    pub(crate) fn of_stored(stored: &[u8]) -> Option<Self> {
        (!stored.starts_with(MARK)).then(|| Self::new(stored))
    }
}

impl Param for Compressed {
    fn value(&self) -> Value<'_> {
        Value::Blob(&self.0)
    }
}

/// It is empty if the stored value is missing or damaged, so that one such row stops nothing else.
pub(crate) struct Expanded(pub(crate) Vec<u8>);

fn expand(frame: &[u8]) -> Option<Vec<u8>> {
    let size = get_frame_content_size(frame).ok()?.filter(|size| *size <= MAX_EXPANDED_BYTES)?;
    DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(frame, size as usize).ok())
}

impl Column for Expanded {
    fn read(value: Value<'_>) -> Option<Self> {
        Some(Self(match value {
            Value::Blob(stored) => {
                stored.strip_prefix(MARK).map_or_else(|| stored.to_vec(), |frame| expand(frame).unwrap_or_default())
            }
            Value::Text(text) => text.into(),
            Value::Null | Value::Integer(_) => Vec::new(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_damaged_ones_do_not() {
        let read = |stored: &[u8]| Expanded::read(Value::Blob(stored)).unwrap().0;
        for bytes in [&b""[..], MARK, b"<Faktura/>", DICTIONARY] {
            assert_eq!(read(&Compressed::new(bytes).0), bytes);
        }
        let mut stored = Compressed::new(b"<P_15>123.00</P_15>").0;
        let place = stored.len() - 8;
        stored[place] ^= 1;
        assert_eq!((read(&stored), read(b"<as 0.1.0 stored it/>")), (Vec::new(), b"<as 0.1.0 stored it/>".to_vec()));
        assert_eq!(read(&Compressed::new(b"<Faktura/>").0), b"<Faktura/>", "damage does not affect the next read");
    }

    #[test]
    fn the_dictionary_is_the_one_that_stored_documents_need() {
        assert_eq!(sluza_invoice::Hash::of(DICTIONARY).to_string(), "YT8AfduIW0qECm4XN1T6v0tuZpB38vkEsYHxQhqVA9s=");
    }
}
