//! The user's own terminal, while a sandbox's is shown on it.

use anyhow::{Context, Result};
use glovebox_client::pb;
use rustix::{
    stdio::{stdin, stdout},
    termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr},
};

/// While this lives, keys go to the program as they are typed, Ctrl-C among them.
pub struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> Result<Self> {
        let original = tcgetattr(stdin()).context("--tty needs a terminal on stdin")?;
        let mut raw = original.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(original))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }
}

pub fn size() -> pb::TerminalSize {
    let size = tcgetwinsize(stdout())
        .or_else(|_| tcgetwinsize(stdin()))
        .ok();
    let size = size.filter(|size| size.ws_row > 0 && size.ws_col > 0);
    size.map_or(
        pb::TerminalSize {
            rows: 24,
            columns: 80,
        },
        |size| pb::TerminalSize {
            rows: size.ws_row.into(),
            columns: size.ws_col.into(),
        },
    )
}

/// Removes the control sequences that let a program do more than draw: those that set the
/// clipboard or the title, or make the terminal type an answer into the user's shell.
#[derive(Default)]
pub struct EscapeFilter {
    /// The sequence that has begun and not ended.
    pending: Vec<u8>,
}

const ESCAPE: u8 = 0x1b;
const MAX_SEQUENCE_BYTES: usize = 64;
/// The last bytes of the sequences that colour, move the cursor and erase.
const DRAWING: &[u8] = b"mABCDEFGHJK";

impl EscapeFilter {
    /// Lets colour and cursor movement through, and shows any other sequence as text.
    pub fn apply(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            match (self.pending.as_slice(), byte) {
                ([ESCAPE], b'[') => self.pending.push(byte),
                ([ESCAPE, b'[', ..], b'0'..=b'9' | b';' | b':')
                    if self.pending.len() < MAX_SEQUENCE_BYTES =>
                {
                    self.pending.push(byte)
                }
                ([ESCAPE, b'[', ..], _) if DRAWING.contains(&byte) => {
                    shown.extend(self.pending.drain(..).chain([byte]))
                }
                // U+0080 to U+009F are the same controls in another form.
                ([0xc2], 0x80..=0x9f) => {
                    self.pending.clear();
                    shown.extend(format!("\\x{byte:x}").bytes());
                }
                _ => {
                    shown.extend(self.finish());
                    match byte {
                        ESCAPE | 0xc2 => self.pending.push(byte),
                        // Asks for the terminal's answerback.
                        0x05 => shown.extend(b"^E"),
                        _ => shown.push(byte),
                    }
                }
            }
        }
        shown
    }

    /// Gives any unfinished sequence, as text.
    pub fn finish(&mut self) -> Vec<u8> {
        match std::mem::take(&mut self.pending).as_slice() {
            [ESCAPE, rest @ ..] => [b"^[", rest].concat(),
            other => other.to_vec(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EscapeFilter;

    #[test]
    fn colour_passes_and_other_sequences_become_text_however_they_are_split() {
        let output = "\x1b[1;31mré©d\x1b[0m \x1b]52;c;eA==\x07 \x1b[6n \x1b\x1bc \u{9d}0;t \x1b";
        let shown = "\x1b[1;31mré©d\x1b[0m ^[]52;c;eA==\x07 ^[[6n ^[^[c \\x9d0;t ^[";
        for size in [1, 2, 3, 100] {
            let mut filter = EscapeFilter::default();
            let mut all: Vec<u8> = output
                .as_bytes()
                .chunks(size)
                .flat_map(|part| filter.apply(part))
                .collect();
            all.extend(filter.finish());
            assert_eq!(String::from_utf8(all).unwrap(), shown);
        }
    }
}
