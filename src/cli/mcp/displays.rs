//! Chooses, among the forms in which an interpreter sends a value, those that a model should get.
//!
//! A value's `text/plain` comes first, and its other forms follow. A plot is a PNG alone.

use super::attachment::Attachment;

/// What may stand in for plain text that says nothing, from the least readable to the most.
const MARKUP: [&str; 5] = [
    "image/svg+xml",
    "text/html",
    "application/json",
    "text/latex",
    "text/markdown",
];

#[derive(Default)]
pub struct Displays {
    /// Each with its title.
    chosen: Vec<(&'static str, Attachment)>,
    /// The best form so far of a value whose plain text says nothing, with its place in `MARKUP`.
    candidate: Option<(Option<usize>, Attachment)>,
    value_has_image: bool,
}

impl Displays {
    pub fn add(&mut self, media_type: &str, form: Attachment) {
        match media_type {
            "text/plain" => {
                self.end_value();
                match is_placeholder(form.start()) {
                    true => self.candidate = Some((None, form)),
                    false => self.chosen.push(("value", form)),
                }
            }
            "image/jpeg" if self.value_has_image => {}
            "image/png" | "image/jpeg" => {
                // Markup stays, because this image may be a plot that has nothing to do with it.
                self.candidate.take_if(|(rank, _)| rank.is_none());
                self.end_value();
                self.chosen.push(("plot", form));
                self.value_has_image = true;
            }
            _ => {
                let rank = MARKUP.iter().position(|known| *known == media_type);
                if let Some(candidate) = self.candidate.as_mut().filter(|it| it.0 < rank) {
                    *candidate = (rank, form);
                }
            }
        }
    }

    /// Says that no more forms of the latest value will come.
    pub fn end_value(&mut self) {
        let candidate = self.candidate.take();
        self.chosen
            .extend(candidate.map(|(_, form)| ("value", form)));
        self.value_has_image = false;
    }

    pub fn take_chosen(&mut self) -> Vec<(&'static str, Attachment)> {
        std::mem::take(&mut self.chosen)
    }
}

/// Whether this is a description such as `<Table object at 0x7f00>`, which only names a type, or
/// the `<text/html>` that stands for the plain text of a value that has none.
fn is_placeholder(text: &[u8]) -> bool {
    const OPENINGS: [&str; 4] = ["Figure size ", "text/", "image/", "application/"];
    let text = String::from_utf8_lossy(text);
    let inside = text.strip_prefix('<').and_then(|it| it.strip_suffix('>'));
    inside.is_some_and(|it| {
        let is_bare = it.contains(" at 0x") || it.ends_with(" object");
        !it.contains(['<', '\n']) && (is_bare || OPENINGS.iter().any(|start| it.starts_with(start)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BARE: (&str, &str) = ("text/plain", "<a.B object at 0x7f00>");
    const TABLE: (&str, &str) = ("text/plain", "a  b");
    const HTML: (&str, &str) = ("text/html", "html");
    const PNG: (&str, &str) = ("image/png", "png");
    const JPEG: (&str, &str) = ("image/jpeg", "jpeg");

    #[test]
    fn each_value_is_shown_once_and_every_plot_is_kept() {
        for (forms, expected) in [
            (&[TABLE, HTML, TABLE, HTML][..], &["a  b", "a  b"][..]),
            (&[TABLE, HTML, PNG, PNG], &["a  b", "png", "png"]),
            (&[BARE], &[BARE.1]),
            (&[BARE, ("application/pdf", "pdf")], &[BARE.1]),
            (&[BARE, ("text/markdown", "md"), HTML], &["md"]),
            (&[("text/plain", "<text/html>"), HTML], &["html"]),
            (&[BARE, HTML, PNG], &["html", "png"]),
            (&[BARE, PNG, JPEG, HTML, BARE, JPEG], &["png", "jpeg"]),
        ] {
            let mut displays = Displays::default();
            for (media_type, text) in forms {
                displays.add(media_type, Attachment::of(100, text.as_bytes()));
            }
            displays.end_value();
            let chosen = displays.take_chosen();
            let shown = chosen
                .iter()
                .map(|it| str::from_utf8(it.1.start()).unwrap());
            assert_eq!(Vec::from_iter(shown), expected, "{forms:?}");
        }
    }
}
