//! Measures how random a text looks, for the secret scanner and for text rules.

/// Shannon entropy, in bits per byte.
pub fn entropy(value: &str) -> f64 {
    let mut counts = [0u32; 256];
    value
        .bytes()
        .for_each(|byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|count| **count > 0);
    shares
        .map(|count| f64::from(*count) / value.len() as f64)
        .map(|share| -share * share.log2())
        .sum()
}
