//! Names for the files that Sluza writes. They are valid on Windows too.

use sluza_domain::search::without_accents;

/// `stem`, changed only as far as Windows demands.
pub fn portable_stem(stem: &str) -> String {
    let stem = stem.replace(|own: char| own.is_control() || r#"<>:"/\|?*"#.contains(own), "_");
    // Windows takes these for devices, whatever follows a dot.
    let start = stem.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = start.strip_prefix("COM").or(start.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&start.as_str())
        || port.is_some_and(|number| number.chars().count() == 1 && number.starts_with(char::is_numeric));
    if is_device { format!("_{stem}") } else { stem }
}

/// In ASCII, so that it also fits into a header.
pub(crate) fn file_name(stem: &str, extension: &str) -> String {
    let safe = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    format!("{}.{extension}", portable_stem(&without_accents(stem).chars().take(100).map(safe).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_a_device_or_a_stream_on_windows() {
        assert_eq!(
            ["nul", "ŁÓDŹ/7", "COM1"].map(|stem| file_name(stem, "pdf")),
            ["_nul.pdf", "LODZ_7.pdf", "_COM1.pdf"]
        );
        assert_eq!(["aux .1", "a:b", "Żółć 1", "COM10"].map(portable_stem), ["_aux .1", "a_b", "Żółć 1", "COM10"]);
    }
}
