//! Why the cache on disk is not used, or not written.

use std::io;
use std::path::PathBuf;

use glovebox_common::units::ByteSize;

/// Why the cache is not used, or not written. A review goes on without it.
#[derive(Debug, thiserror::Error)]
pub enum DiskCacheError {
    #[error(
        "the cache {} is not used, since it is inside the reviewed project; set XDG_CACHE_HOME, or pass --no-cache",
        .0.display()
    )]
    InsideProject(PathBuf),
    #[error(
        "the cache {} is not used, since it is open to other users; remove it, or pass --no-cache",
        .0.display()
    )]
    NotPrivate(PathBuf),
    #[error(
        "the project does not fit the cache's {0}; raise GLOVEBOX_REVIEWER__LIMITS__CACHE_SIZE, or pass --no-cache"
    )]
    TooLarge(ByteSize),
    #[error("cannot write the cache {}: {cause}", .path.display())]
    Write { path: PathBuf, cause: io::Error },
}
