//! Where the files of a month go: into a ZIP or a folder, one at a time.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use jiff::Timestamp;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchiveWriter};

pub(super) enum Package<'a> {
    /// This writer keeps far less for each file than the `zip` crate's, which matters at 200,000 files.
    Zip(ZipArchiveWriter<BufWriter<Box<dyn Write + Send + 'a>>>),
    Folder(&'a Path),
}

fn to_io(error: rawzip::Error) -> io::Error {
    io::Error::other(error)
}

impl<'a> Package<'a> {
    pub(super) fn zip(out: impl Write + Send + 'a) -> Self {
        Self::Zip(ZipArchiveWriter::new(BufWriter::with_capacity(1 << 16, Box::new(out))))
    }

    /// `name` is a relative path whose parts are safe.
    pub(super) fn add(&mut self, name: &str, modified: Timestamp, mut content: impl Read) -> io::Result<()> {
        match self {
            Self::Zip(zip) => {
                let file = zip.new_file(name).last_modified(UtcDateTime::from_unix(modified.as_second()));
                let (mut entry, config) = file.compression_method(CompressionMethod::DEFLATE).start().map_err(to_io)?;
                // Some readers of streams cannot find the end of a file that is merely stored.
                let is_compressed = name.ends_with(".pdf") || name.ends_with(".xlsx");
                let level = if is_compressed { Compression::none() } else { Compression::default() };
                let mut writer = config.wrap(DeflateEncoder::new(&mut entry, level));
                io::copy(&mut content, &mut writer)?;
                let (encoder, descriptor) = writer.finish().map_err(to_io)?;
                encoder.finish()?;
                entry.finish(descriptor).map(drop).map_err(to_io)
            }
            Self::Folder(folder) => {
                let path = folder.join(name);
                fs::create_dir_all(path.with_file_name(""))?;
                let mut file = File::create_new(path)?;
                io::copy(&mut content, &mut file)?;
                file.set_modified(UNIX_EPOCH + Duration::from_secs(modified.as_second().max(0).unsigned_abs()))
            }
        }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        match self {
            Self::Zip(zip) => zip.finish().map_err(to_io)?.flush(),
            Self::Folder(_) => Ok(()),
        }
    }
}
