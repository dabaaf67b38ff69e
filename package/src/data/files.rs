//! Names the files of test data by their content, reading each once however many links it has.

use std::{collections::HashMap, io::Read};

use glovebox_client::{TestDataSet, pb};
use glovebox_common::{text::has_byte_order_mark, units::ByteSize};

use crate::{
    error::{Error, Result},
    tree::Stored,
};

const MAX_FILE_SIZE: ByteSize = ByteSize::mebibytes(2 << 10);
const MAX_TOTAL_SIZE: ByteSize = ByteSize::mebibytes(64 << 10);

#[derive(Default)]
pub struct Files {
    pub set: TestDataSet,
    known: HashMap<Stored, pb::TestData>,
    total_bytes: u64,
    /// The files that begin with a byte-order mark.
    pub marked: Vec<String>,
}

impl Files {
    pub fn add(&mut self, path: &str, stored: &Stored) -> Result<pb::TestData> {
        if let Some(known) = self.known.get(stored) {
            return Ok(known.clone());
        }
        if stored.size > MAX_FILE_SIZE.0 {
            return Err(Error::new(
                path,
                format!("it is larger than {MAX_FILE_SIZE}"),
            ));
        }
        self.total_bytes += stored.size;
        if self.total_bytes > MAX_TOTAL_SIZE.0 {
            let cause = format!("with it, the test data is larger than {MAX_TOTAL_SIZE}");
            return Err(Error::new(path, cause));
        }
        let at = |cause| Error::new(path, cause);
        let mut start = Vec::new();
        let content = stored.open().map_err(at)?;
        content.take(4).read_to_end(&mut start).map_err(at)?;
        if has_byte_order_mark(&start) {
            self.marked.push(path.into());
        }
        let source = stored.clone();
        let data = self.set.add(move || source.open()).map_err(at)?;
        self.known.insert(stored.clone(), data.clone());
        Ok(data)
    }
}
