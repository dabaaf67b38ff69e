//! Reports each path that fails, while the command goes on with the others.

use anyhow::{Result, bail};
use glovebox_client::pb;
use glovebox_common::text::printable;

use crate::cli::messages::report;

#[derive(Default)]
pub struct Failures(usize);

impl Failures {
    pub fn add(&mut self, error: &anyhow::Error) {
        report(error);
        self.0 += 1;
    }

    /// `verb` says what could not be done, as in "cannot delete".
    pub fn add_all(&mut self, verb: &str, failures: &[pb::FileFailure]) {
        for failure in failures {
            let (path, cause) = (printable(&failure.path), printable(&failure.message));
            self.add(&anyhow::anyhow!("cannot {verb} {path}: {cause}"));
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.0 {
            0 => Ok(()),
            1 => bail!("1 path failed"),
            count => bail!("{count} paths failed"),
        }
    }
}
