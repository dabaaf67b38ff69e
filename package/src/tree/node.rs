//! A file or a directory, after every link on the way to it has been followed.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use flate2::{CrcReader, read::DeflateDecoder};

pub enum Node {
    File(Stored),
    Directory,
}

/// Where a file's bytes are. Two links to one file give equal values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stored {
    /// The file itself, or the zip that holds it.
    pub(super) path: PathBuf,
    pub(super) zipped: Option<Zipped>,
    pub size: u64,
    pub executable: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Zipped {
    pub offset: u64,
    pub compressed_size: u64,
    pub deflated: bool,
    pub checksum: u32,
}

/// Holds a zip's entry to the size and the checksum that the zip states.
struct Checked {
    content: CrcReader<Box<dyn Read>>,
    left: u64,
    checksum: u32,
}

impl Stored {
    /// The zip crate's own reader borrows its archive, so it could not be handed to a call.
    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(&self.path)?;
        let Some(zipped) = &self.zipped else {
            return Ok(Box::new(file.take(self.size)));
        };
        file.seek(SeekFrom::Start(zipped.offset))?;
        let mut content: Box<dyn Read> = Box::new(file.take(zipped.compressed_size));
        if zipped.deflated {
            content = Box::new(DeflateDecoder::new(content));
        }
        Ok(Box::new(Checked {
            content: CrcReader::new(content),
            left: self.size,
            checksum: zipped.checksum,
        }))
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open()?.read_to_end(&mut content)?;
        Ok(content)
    }
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = || io::Error::other("its entry in the zip is damaged");
        let count = self.content.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(damaged)?;
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended && (self.left > 0 || self.content.crc().sum() != self.checksum) {
            return Err(damaged());
        }
        Ok(count)
    }
}
