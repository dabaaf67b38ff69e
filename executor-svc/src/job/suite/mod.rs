//! Reads the results of a test suite, which its framework's reporter writes to file descriptor 4.
//!
//! The code under test can write there too, so everything that comes from it is bounded.

mod line;
mod report;

pub use self::report::SuiteReport;
