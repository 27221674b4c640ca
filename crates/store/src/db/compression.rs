//! Documents and UPOs as they are stored: Zstandard, with a dictionary of KSeF's element names. Without one a short
//! invoice would shrink by only half.

use std::cell::RefCell;
use std::io::Read;
use std::sync::LazyLock;

use zstd::bulk::Compressor;
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::stream::read::Decoder;
use zstd::zstd_safe::CParameter;

use super::sql::{Column, Param, Value};

/// It is part of format 2, and must never change. Another dictionary needs another [`MARK`].
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");
/// Version 0.1.0 stored bytes as they were, and no document starts with these.
const MARK: &[u8] = b"\0SZ1";
const LEVEL: i32 = 3;
/// Far above any document or page of a UPO. It bounds what damaged bytes can expand to.
const MAX_EXPANDED_BYTES: u64 = 200_000_000;

static FOR_WRITING: LazyLock<EncoderDictionary<'static>> = LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static FOR_READING: LazyLock<DecoderDictionary<'static>> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(new_compressor().expect("the settings are valid"));
}

fn new_compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::with_prepared_dictionary(&FOR_WRITING)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true)).map(|()| compressor)
}

pub(crate) struct Compressed(Vec<u8>);

impl Compressed {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let frame = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes));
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

fn expand(frame: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Decoder::with_prepared_dictionary(frame, &FOR_READING)?.take(MAX_EXPANDED_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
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
    }

    #[test]
    fn the_dictionary_is_the_one_that_stored_documents_need() {
        assert_eq!(sluza_invoice::Hash::of(DICTIONARY).to_string(), "YT8AfduIW0qECm4XN1T6v0tuZpB38vkEsYHxQhqVA9s=");
    }
}
