//! One file of the cache: values by key, each read only when it is asked for.
//!
//! ```text
//! MAGIC | the executable's digest | the index's length | its CRC-32 | the index | the values
//! ```
//!
//! The two numbers are little-endian `u32`s. The index is a list of [`Record`]s in postcard, in
//! the order of the values. Whatever does not fit this, or fails its checksum, counts as absent.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::worker::Digest;

/// Ends with the format's version.
const MAGIC: &[u8] = b"glovebox review cache 1\n";
const HEADER_BYTES: usize = MAGIC.len() + size_of::<Digest>() + 8;
/// The largest size of one record in the index.
const RECORD_BYTES: u64 = 48;

#[derive(Default)]
pub(super) struct Pack {
    file: Option<File>,
    slots: HashMap<Digest, Slot>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    key: Digest,
    length: u32,
    checksum: u32,
    age: u8,
}

struct Slot {
    record: Record,
    offset: u64,
    is_used: AtomicBool,
}

/// A value on its way into a new pack.
pub(super) struct Item<'a> {
    pub key: Digest,
    /// How many times it has been carried over without being used.
    pub age: u8,
    value: Value<'a>,
}

enum Value<'a> {
    New(&'a [u8]),
    Stored(&'a File, &'a Slot),
}

impl Pack {
    /// `None` if the file is damaged, or was written by another executable.
    pub fn open(file: File, executable: &Digest) -> Option<Self> {
        let size = file.metadata().ok()?.len();
        let header = read(&file, 0, HEADER_BYTES).ok()?;
        let mut numbers = header.strip_prefix(MAGIC)?.strip_prefix(executable)?;
        let (length, checksum) = (numbers.get_u32_le(), numbers.get_u32_le());
        let mut end = HEADER_BYTES as u64 + u64::from(length);
        if end > size {
            return None;
        }
        let index = read(&file, HEADER_BYTES as u64, length as usize).ok()?;
        if crc32fast::hash(&index) != checksum {
            return None;
        }
        let records: Vec<Record> = postcard::from_bytes(&index).ok()?;
        let slots = records.into_iter().map(|record| {
            let offset = end;
            end += u64::from(record.length);
            let slot = Slot {
                record,
                offset,
                is_used: AtomicBool::new(false),
            };
            (slot.record.key, slot)
        });
        let slots = slots.collect();
        let file = Some(file);
        (end == size).then_some(Self { file, slots })
    }

    pub fn get(&self, key: &Digest) -> Option<Bytes> {
        let slot = self.slots.get(key)?;
        let value = slot.read(self.file.as_ref()?).ok()?;
        let is_intact = crc32fast::hash(&value) == slot.record.checksum;
        slot.is_used.store(is_intact, Ordering::Relaxed);
        is_intact.then(|| value.into())
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.file.iter().flat_map(|file| {
            self.slots.values().map(|slot| Item {
                key: slot.record.key,
                age: slot.record.age,
                value: Value::Stored(file, slot),
            })
        })
    }
}

impl Slot {
    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        read(file, self.offset, self.record.length as usize)
    }
}

impl<'a> Item<'a> {
    pub fn new(key: Digest, bytes: &'a [u8]) -> Self {
        let value = Value::New(bytes);
        Self { key, age: 0, value }
    }

    /// The length of its value.
    pub fn size(&self) -> u64 {
        match self.value {
            Value::New(bytes) => bytes.len() as u64,
            Value::Stored(_, slot) => slot.record.length.into(),
        }
    }

    pub fn grow_older(&mut self) {
        self.age = match self.value {
            Value::Stored(_, slot) if !slot.is_used.load(Ordering::Relaxed) => {
                self.age.saturating_add(1)
            }
            _ => 0,
        };
    }

    fn record(&self) -> io::Result<Record> {
        Ok(Record {
            key: self.key,
            length: self.size().try_into().map_err(io::Error::other)?,
            // A damaged value keeps its old checksum, and so stays absent.
            checksum: match self.value {
                Value::New(bytes) => crc32fast::hash(bytes),
                Value::Stored(_, slot) => slot.record.checksum,
            },
            age: self.age,
        })
    }
}

/// A pack of these items is no larger than this.
pub(super) fn size(items: &[Item]) -> u64 {
    let sizes = items.iter().map(|item| item.size() + RECORD_BYTES);
    HEADER_BYTES as u64 + sizes.sum::<u64>()
}

pub(super) fn write(file: &File, executable: &Digest, items: &[Item]) -> io::Result<()> {
    let records: Vec<Record> = items.iter().map(Item::record).collect::<io::Result<_>>()?;
    let index = postcard::to_stdvec(&records).map_err(io::Error::other)?;
    let length = u32::try_from(index.len()).map_err(io::Error::other)?;
    let (length, checksum) = (length.to_le_bytes(), crc32fast::hash(&index).to_le_bytes());
    let mut output = BufWriter::with_capacity(256 << 10, file);
    for part in [MAGIC, executable, &length, &checksum, &index] {
        output.write_all(part)?;
    }
    for item in items {
        match item.value {
            Value::New(bytes) => output.write_all(bytes)?,
            Value::Stored(file, slot) => output.write_all(&slot.read(file)?)?,
        }
    }
    output.flush()
}

fn read(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_gives_a_wrong_value() {
        let (executable, first, second) = ([7; 32], [1; 32], [2; 32]);
        let file = tempfile::tempfile().unwrap();
        let items = [Item::new(first, b"first"), Item::new(second, b"second")];
        write(&file, &executable, &items).unwrap();
        let length = file.metadata().unwrap().len();
        assert!(length <= size(&items));
        let values = |executable| {
            let pack = Pack::open(file.try_clone().unwrap(), executable).unwrap_or_default();
            [pack.get(&first), pack.get(&second)]
        };
        let intact = [Some("first".into()), Some("second".into())];
        assert_eq!(values(&executable), intact);
        assert_eq!(values(&[8; 32]), [None, None]);

        for offset in 0..length {
            let byte = read(&file, offset, 1).unwrap()[0];
            file.write_all_at(&[!byte], offset).unwrap();
            let damaged = values(&executable);
            assert!(damaged.contains(&None), "byte {offset}");
            for (damaged, intact) in damaged.iter().zip(&intact) {
                assert!(damaged.is_none() || damaged == intact, "byte {offset}");
            }
            file.write_all_at(&[byte], offset).unwrap();
        }
        file.set_len(length - 1).unwrap();
        assert_eq!(values(&executable), [None, None]);
    }
}
