//! Reads a case's input or answer as the program should get it, without holding it in memory.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::{Path, PathBuf},
};

use glovebox_common::text::{self, Unicode};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct CaseFile {
    pub path: PathBuf,
    /// Whether a byte-order mark is acted on. The executor passes stdin on unchanged, so the program
    /// would otherwise read the mark as data.
    is_decoded: bool,
    line_end: LineEnd,
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Unchanged,
    Windows,
    /// A carriage return alone.
    OldMac,
}

/// Turns each line end into LF.
struct UnixLines {
    source: Box<dyn BufRead>,
    line_end: LineEnd,
}

impl CaseFile {
    pub fn raw(path: &Path) -> Self {
        Self {
            path: path.into(),
            is_decoded: false,
            line_end: LineEnd::Unchanged,
        }
    }

    /// As UTF-8 with LF line ends, unless it is binary.
    pub fn text(path: &Path) -> io::Result<Self> {
        let mut file = Self {
            is_decoded: true,
            ..Self::raw(path)
        };
        let (mut source, mut found) = (file.decoded()?, [false; 3]);
        while let chunk @ [_, ..] = source.fill_buf()? {
            for (found, byte) in found.iter_mut().zip(b"\0\r\n") {
                *found = *found || chunk.contains(byte);
            }
            let length = chunk.len();
            source.consume(length);
        }
        file.line_end = match found {
            [false, true, true] => LineEnd::Windows,
            [false, true, false] => LineEnd::OldMac,
            _ => LineEnd::Unchanged,
        };
        Ok(file)
    }

    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        let (source, line_end) = (self.decoded()?, self.line_end);
        Ok(match line_end {
            LineEnd::Unchanged => source,
            _ => Box::new(UnixLines { source, line_end }),
        })
    }

    /// Only a file in UTF-16 or UTF-32 is read whole.
    fn decoded(&self) -> io::Result<Box<dyn BufRead>> {
        let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(&self.path)?);
        match Unicode::for_mark(file.fill_buf()?).filter(|_| self.is_decoded) {
            None => {}
            Some((Unicode::Utf8, mark)) => file.consume(mark),
            Some(_) => {
                if let Ok(text) = text::decode(&std::fs::read(&self.path)?) {
                    return Ok(Box::new(Cursor::new(text.into_owned())));
                }
            }
        }
        Ok(Box::new(file))
    }
}

impl Read for UnixLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.source.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let length = available.iter().take_while(|byte| **byte != b'\r').count();
        if length > 0 || available.is_empty() {
            return self.source.read(&mut buffer[..length]);
        }
        self.source.consume(1);
        if self.source.fill_buf()?.first() == Some(&b'\n') {
            return self.source.read(&mut buffer[..1]);
        }
        buffer[0] = if self.line_end == LineEnd::OldMac {
            b'\n'
        } else {
            b'\r'
        };
        Ok(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(saved: &[u8]) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, saved).unwrap();
        let mut bytes = Vec::new();
        let mut reader = CaseFile::text(file.path()).unwrap().open().unwrap();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn text_gets_unix_line_ends_and_binary_data_stays_as_it_is() {
        for saved in [
            &b"a\r\nb\r\n"[..],
            b"a\nb\r\n",
            b"a\rb\r",
            b"\xef\xbb\xbfa\r\nb\n",
            b"\xff\xfea\0\r\0\n\0b\0\r\0\n\0",
        ] {
            assert_eq!(read(saved), b"a\nb\n", "{saved:?}");
        }
        for kept in [&b"\0\r\n"[..], b"a\rb\n\r", b"\xff\xfe\x01", b""] {
            assert_eq!(read(kept), kept);
        }
    }

    #[test]
    fn a_line_end_may_lie_across_two_buffers() {
        let line = "x".repeat(BUFFER_BYTES - 1);
        assert_eq!(
            read(format!("{line}\r\ny").as_bytes()),
            format!("{line}\ny").as_bytes()
        );
    }
}
