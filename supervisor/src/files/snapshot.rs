//! A sandbox's files as one stream of frames: an archive of each saved directory, one after another.

use glovebox_supervisor::{
    HOME_DIR, TEMP_DIR, WORK_DIR,
    frame::{MAX_COMMAND_BYTES, MAX_DATA_BYTES},
    message::Event,
};
use rustix::{
    fs::CWD,
    io::{Errno, Result},
};

use super::{
    archive::{Exporter, Importer},
    area::{Area, Lookup},
    task::{Failure, Step, Task},
    walk::Node,
};
use crate::{
    buffers::{Inbox, Outbox},
    directory::open_directory,
};

/// Only a live session has the last.
const SAVED: [&str; 3] = [WORK_DIR, TEMP_DIR, HOME_DIR];

/// Writes the files of a snapshot as its bytes arrive.
#[derive(Default)]
pub struct Restorer {
    inbox: Inbox,
    importer: Option<Importer>,
    /// How many of the saved directories have begun.
    begun: usize,
}

pub fn export(area: Area) -> Task {
    let mut saved = SAVED
        .into_iter()
        .filter(move |path| area.directories().any(|it| it == *path));
    let (mut current, mut frames) = (None::<(&str, Exporter)>, Outbox::default());
    Box::new(move |outbox| {
        let mut step = Step::More;
        if let Some((top, exporter)) = &mut current {
            let in_full =
                |it: Failure| Failure::at(&[top.as_bytes(), b"/", &it.path].concat(), it.errno);
            match exporter.next().map_err(in_full)? {
                Some((record, data)) => frames.queue(&record, &data),
                None => current = None,
            }
        } else if let Some(top) = saved.next() {
            let node = area.locate(top, Lookup::default()).and_then(Node::at);
            let node = node.map_err(|errno| Failure::at(top.as_bytes(), errno))?;
            current = Some((top, Exporter::new(node)));
        } else {
            step = Step::Done;
        }
        while frames.0.len() >= MAX_DATA_BYTES || (step == Step::Done && !frames.0.is_empty()) {
            let part = frames.0.drain(..frames.0.len().min(MAX_DATA_BYTES));
            outbox.queue(&Event::Content, part.as_slice());
        }
        Ok(step)
    })
}

impl Restorer {
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        self.inbox.unread().extend_from_slice(bytes);
        while let Some((record, data)) = self.inbox.next(MAX_COMMAND_BYTES).or(Err(Errno::INVAL))? {
            let importer = match self.importer.take().filter(|it| !it.is_at_top()) {
                Some(importer) => importer,
                None => {
                    let top = SAVED.get(self.begun).ok_or(Errno::INVAL)?;
                    self.begun += 1;
                    Importer::new(open_directory(CWD, *top)?)
                }
            };
            self.importer.insert(importer).add(record, &data)?;
        }
        Ok(())
    }
}
