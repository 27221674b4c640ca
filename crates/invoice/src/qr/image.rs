//! A QR code with its label beneath it, as SVG and as PNG.

use font8x8::legacy::BASIC_LEGACY;
use qrcode::{Color, EcLevel, QrCode};
use quick_xml::escape::escape;

/// The blank border that scanners need, in modules.
const QUIET_ZONE: usize = 4;
/// Wide enough for a KSeF number at twice the font's size.
const MIN_PIXELS: usize = 600;
const GLYPH_PIXELS: usize = 8;

pub struct Image {
    code: QrCode,
    label: String,
}

impl Image {
    /// `None` if the link is too long for a QR code.
    pub fn new(link: &str, label: &str) -> Option<Self> {
        Some(Self { code: QrCode::with_error_correction_level(link, EcLevel::M).ok()?, label: label.to_owned() })
    }

    /// In modules, with the quiet zone.
    pub fn side(&self) -> usize {
        self.code.width() + 2 * QUIET_ZONE
    }

    pub fn dark_modules(&self) -> impl Iterator<Item = (usize, usize)> {
        let width = self.code.width();
        let dark = self.code.to_colors().into_iter().enumerate().filter(|(_, color)| *color == Color::Dark);
        dark.map(move |(index, _)| (index % width + QUIET_ZONE, index / width + QUIET_ZONE))
    }

    pub fn to_svg(&self) -> String {
        let (side, label) = (self.side() as f64, escape(&self.label));
        let modules: String = self.dark_modules().map(|(x, y)| format!("M{x} {y}h1v1h-1z")).collect();
        let (height, baseline, middle) = (side * 1.1, side * 1.05, side / 2.0);
        // A monospaced letter is about 0.6 of its size wide.
        let size = (side * 0.07).min(side * 1.5 / self.label.len() as f64);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"400\" height=\"440\" viewBox=\"0 0 {side} {height:.2}\">\
             <rect width=\"{side}\" height=\"{height:.2}\" fill=\"#fff\"/>\
             <path shape-rendering=\"crispEdges\" d=\"{modules}\"/>\
             <text x=\"{middle}\" y=\"{baseline:.2}\" font-family=\"monospace\" font-size=\"{size:.2}\" \
             text-anchor=\"middle\">{label}</text></svg>\n"
        )
    }

    pub fn to_png(&self) -> Vec<u8> {
        let text_width = GLYPH_PIXELS * self.label.len();
        let module = MIN_PIXELS.max(text_width).div_ceil(self.side());
        let width = module * self.side();
        let dot = (width / text_width.max(1)).clamp(1, 4);
        let height = width + 2 * GLYPH_PIXELS * dot;
        let mut pixels = vec![u8::MAX; width * height];
        let mut blacken = |x: usize, y: usize, size: usize| {
            (y..y + size).for_each(|row| pixels[row * width + x..][..size].fill(0));
        };
        self.dark_modules().for_each(|(x, y)| blacken(x * module, y * module, module));
        let left = (width - text_width * dot) / 2;
        for (place, letter) in self.label.bytes().enumerate() {
            for (y, bits) in BASIC_LEGACY.get(usize::from(letter)).into_iter().flatten().enumerate() {
                for x in (0..GLYPH_PIXELS).filter(|x| bits >> x & 1 == 1) {
                    blacken(left + (place * GLYPH_PIXELS + x) * dot, width + y * dot, dot);
                }
            }
        }
        let mut file = Vec::new();
        let written = png::Encoder::new(&mut file, width as u32, height as u32)
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels));
        written.map(|()| file).expect("writing to memory cannot fail")
    }
}
