//! A seller's logo, in the form in which a PDF holds it.

use std::io::Cursor;

use crate::pdf::deflate;

const MAX_SIDE_PIXELS: u32 = 2_000;

pub struct Logo {
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) is_grey: bool,
    /// A JPEG as it is, or else deflated pixels.
    pub(crate) is_jpeg: bool,
    pub(crate) data: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("a logo must be a PNG or an RGB or grey JPEG, of up to 300 kB and 2,000 pixels a side")]
pub struct InvalidLogo;

impl Logo {
    pub const MAX_BYTES: usize = 300_000;

    pub fn read(bytes: &[u8]) -> Result<Self, InvalidLogo> {
        let read = || if bytes.starts_with(b"\x89PNG") { Self::of_png(bytes) } else { Self::of_jpeg(bytes) };
        (bytes.len() <= Self::MAX_BYTES).then(read).flatten().ok_or(InvalidLogo)
    }

    fn of_jpeg(bytes: &[u8]) -> Option<Self> {
        let mut decoder = zune_jpeg::JpegDecoder::new(Cursor::new(bytes));
        decoder.decode_headers().ok()?;
        let info = decoder.info()?;
        let (width, height) = (u32::from(info.width), u32::from(info.height));
        let is_usable =
            matches!(info.components, 1 | 3) && width.max(height) <= MAX_SIDE_PIXELS && width.min(height) > 0;
        is_usable.then(|| Self { width, height, is_grey: info.components == 1, is_jpeg: true, data: bytes.to_vec() })
    }

    /// Transparent pixels become white, like the page.
    fn of_png(bytes: &[u8]) -> Option<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader =
            decoder.read_info().ok().filter(|own| own.info().width.max(own.info().height) <= MAX_SIDE_PIXELS)?;
        let mut pixels = vec![0; reader.output_buffer_size()?];
        let frame = reader.next_frame(&mut pixels).ok()?;
        pixels.truncate(frame.buffer_size());
        let samples = frame.color_type.samples();
        if samples % 2 == 0 {
            let on_white = |value: u8, alpha: u8| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
            let colours = pixels.chunks_exact(samples).filter_map(<[u8]>::split_last);
            pixels =
                colours.flat_map(|(alpha, colour)| colour.iter().map(move |value| on_white(*value, *alpha))).collect();
        }
        Some(Self {
            width: frame.width,
            height: frame.height,
            is_grey: samples < 3,
            is_jpeg: false,
            data: deflate(&pixels),
        })
    }
}
