//! Tar archives, the form in which the engine takes files.

/// A tar archive of files that everyone may read and run, in the order given.
pub fn tar_archive<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive
            .append_data(&mut header, name, content)
            .expect("the name is a checked relative path");
    }
    archive.into_inner().expect("a Vec takes every write")
}
