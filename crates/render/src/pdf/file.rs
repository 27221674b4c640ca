//! The objects of a PDF/A-3b file: pages, fonts, the logo, the attached XML and the metadata.

use pdf_writer::types::{ActionType, AnnotationFlags, AnnotationType, CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Name, Pdf, Rect, Ref, Str, TextStr};
use quick_xml::escape::escape;
use sluza_invoice::Hash;
use subsetter::GlyphRemapper;

use super::deflate;
use super::fonts::{FONTS, Font};
use super::pages::{COLOUR_SPACE, FONT_NAMES, LOGO, PAGE_HEIGHT, PAGE_WIDTH, Pages};
use crate::{Languages, Logo, Sheet};

const IDENTITY: SystemInfo<'_> = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
const WHITE_POINT: [f32; 3] = [0.9505, 1.0, 1.089];
const GAMMA: f32 = 2.2;

struct File {
    pdf: Pdf,
    next: Ref,
}

pub(super) fn write(sheet: &Sheet, pages: Pages, xml: &[u8], logo: Option<&Logo>) -> Vec<u8> {
    let mut file = File { pdf: Pdf::new(), next: Ref::new(1) };
    let [catalog, tree, colours, metadata] = [(); 4].map(|()| file.next.bump());
    // PDF/A wants colours that do not depend on the device. These are sRGB's, and need no embedded profile.
    let srgb = [0.4124, 0.2126, 0.0193, 0.3576, 0.7152, 0.1192, 0.1805, 0.0722, 0.9505];
    file.pdf.color_space(colours).cal_rgb(WHITE_POINT, None, Some([GAMMA; 3]), Some(srgb));
    let fonts = [0, 1].map(|index| file.add_font(&FONTS[index], &pages.used[index].characters));
    let logo = logo.map(|logo| file.add_logo(logo, colours));
    let attachment_name = if sheet.is_receipt { "upo.xml" } else { "faktura.xml" };
    let attachment = (!xml.is_empty()).then(|| file.add_attachment(attachment_name, xml, sheet));

    let mut page_ids = Vec::new();
    for (index, content) in pages.contents.into_iter().enumerate() {
        let own_links = pages.links.iter().filter(|(page, ..)| *page == index);
        let links: Vec<Ref> = own_links.map(|(_, area, address)| file.add_link(*area, address)).collect();
        let (id, content) = (file.next.bump(), file.add_stream(&content.finish()));
        let mut page = file.pdf.page(id);
        page.parent(tree).media_box(Rect::new(0.0, 0.0, PAGE_WIDTH, PAGE_HEIGHT)).contents(content).annotations(links);
        let mut resources = page.resources();
        resources.color_spaces().pair(COLOUR_SPACE, colours);
        resources.fonts().pairs(FONT_NAMES.into_iter().zip(fonts));
        resources.x_objects().pairs(logo.map(|logo| (LOGO, logo)));
        page_ids.push(id);
    }
    file.pdf.pages(tree).count(page_ids.len() as i32).kids(page_ids);
    file.pdf.metadata(metadata, xmp(sheet).as_bytes());
    {
        let mut catalog = file.pdf.catalog(catalog);
        catalog.pages(tree).metadata(metadata).lang(TextStr(if sheet.languages == Languages::English {
            "en"
        } else {
            "pl"
        }));
        if let Some(attachment) = attachment {
            catalog.names().embedded_files().names().insert(Str(attachment_name.as_bytes()), attachment);
            catalog.insert(Name(b"AF")).array().item(attachment);
        }
    }
    let id = Hash::of(file.pdf.as_bytes()).0[..16].to_vec();
    file.pdf.set_file_id((id.clone(), id));
    file.pdf.finish()
}

fn xmp(sheet: &Sheet) -> String {
    let title = sluza_invoice::issuing::one_line(&format!("{} {}", sheet.title, sheet.number), 400);
    format!(
        "<?xpacket begin=\"\u{feff}\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?><x:xmpmeta xmlns:x=\"adobe:ns:meta/\">\
         <rdf:RDF xmlns:rdf=\"http://www.w3.org/1999/02/22-rdf-syntax-ns#\"><rdf:Description rdf:about=\"\" \
         xmlns:pdfaid=\"http://www.aiim.org/pdfa/ns/id/\" xmlns:dc=\"http://purl.org/dc/elements/1.1/\">\
         <pdfaid:part>3</pdfaid:part><pdfaid:conformance>B</pdfaid:conformance>\
         <dc:title><rdf:Alt><rdf:li xml:lang=\"x-default\">{}</rdf:li></rdf:Alt></dc:title>\
         </rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end=\"r\"?>",
        escape(&title)
    )
}

impl File {
    fn add_stream(&mut self, bytes: &[u8]) -> Ref {
        let id = self.next.bump();
        self.pdf.stream(id, &deflate(bytes)).filter(Filter::FlateDecode);
        id
    }

    fn add_font(&mut self, font: &Font, characters: &[char]) -> Ref {
        let (mut glyphs, mut glyph_map) = (GlyphRemapper::new(), vec![0, 0]);
        let mut unicode = UnicodeCmap::<u16>::new(Name(b"Custom"), IDENTITY);
        for (character, code) in characters.iter().zip(1..) {
            glyph_map.extend(glyphs.remap(font.glyph(*character).0).to_be_bytes());
            unicode.pair(code, *character);
        }
        let subset = subsetter::subset(font.data, 0, &glyphs).expect("the built-in font can be subsetted");
        // Each subset needs a name of its own, which starts with six capitals.
        let tag: String = Hash::of(&subset).0[..6].iter().map(|byte| char::from(b'A' + byte % 26)).collect();
        let name = format!("{tag}+{}", font.name);
        let name = Name(name.as_bytes());
        let [program, glyph_map, unicode] =
            [&subset[..], &glyph_map, &unicode.finish()].map(|bytes| self.add_stream(bytes));
        let [id, descendant, descriptor] = [(); 3].map(|()| self.next.bump());
        self.pdf
            .type0_font(id)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(descendant)
            .to_unicode(unicode);
        self.pdf
            .cid_font(descendant)
            .subtype(CidFontType::Type2)
            .base_font(name)
            .system_info(IDENTITY)
            .font_descriptor(descriptor)
            .cid_to_gid_map_stream(glyph_map)
            .widths()
            .consecutive(1, characters.iter().map(|character| (font.width(*character) * 10_000.0).round() / 10.0));
        let (scaled, bounds) = (|units: i16| (font.in_ems(units) * 1000.0).round(), font.face.global_bounding_box());
        self.pdf
            .font_descriptor(descriptor)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(scaled(bounds.x_min), scaled(bounds.y_min), scaled(bounds.x_max), scaled(bounds.y_max)))
            .italic_angle(0.0)
            .ascent(scaled(font.face.ascender()))
            .descent(scaled(font.face.descender()))
            .cap_height(730.0)
            .stem_v(80.0)
            .font_file2(program);
        id
    }

    fn add_logo(&mut self, logo: &Logo, colours: Ref) -> Ref {
        let id = self.next.bump();
        let mut image = self.pdf.image_xobject(id, &logo.data);
        image.filter(if logo.is_jpeg { Filter::DctDecode } else { Filter::FlateDecode });
        image.width(logo.width as i32).height(logo.height as i32).bits_per_component(8);
        if logo.is_grey {
            image.color_space().cal_gray(WHITE_POINT, None, Some(GAMMA));
        } else {
            image.pair(Name(b"ColorSpace"), colours);
        }
        id
    }

    fn add_link(&mut self, [left, top, right, bottom]: [f32; 4], address: &str) -> Ref {
        let id = self.next.bump();
        let mut link = self.pdf.annotation(id);
        link.subtype(AnnotationType::Link).flags(AnnotationFlags::PRINT).border(0.0, 0.0, 0.0, None);
        link.rect(Rect::new(left, PAGE_HEIGHT - bottom, right, PAGE_HEIGHT - top));
        link.action().action_type(ActionType::Uri).uri(Str(address.as_bytes()));
        id
    }

    fn add_attachment(&mut self, name: &str, xml: &[u8], sheet: &Sheet) -> Ref {
        let [id, content] = [(); 2].map(|()| self.next.bump());
        let day = sheet.issued_on.unwrap_or(jiff::civil::date(2026, 2, 1));
        let day = pdf_writer::Date::new(day.year().unsigned_abs()).month(day.month() as u8).day(day.day() as u8);
        {
            let deflated = deflate(xml);
            let mut stream = self.pdf.embedded_file(content, &deflated);
            stream.subtype(Name(b"application/xml")).filter(Filter::FlateDecode);
            stream.params().size(xml.len() as i32).modification_date(day);
        }
        let mut spec = self.pdf.file_spec(id);
        spec.path(Str(name.as_bytes())).unic_file(TextStr(name)).embedded_file_with_unicode(content);
        spec.pair(Name(b"AFRelationship"), Name(b"Source"));
        id
    }
}
