//! The fuzz target for frames, on seeded streams that are nearly right.

#[path = "../../fuzz/src/frames.rs"]
mod frames;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// Small numbers are variants, flags and lengths that a message may have; 0xff lengthens a number.
fn byte() -> impl Strategy<Value = u8> {
    prop_oneof![6 => 0..2u8, 2 => 0..10u8, 1 => Just(0xff), 1 => any::<u8>()]
}

fn frame() -> impl Strategy<Value = Vec<u8>> {
    let wrong_length = proptest::option::weighted(0.1, prop_oneof![0..80u32, any::<u32>()]);
    (0..18u8, vec(byte(), 0..40), wrong_length).prop_map(|(kind, rest, wrong_length)| {
        let length = wrong_length.unwrap_or(u32::try_from(rest.len() + 1).unwrap());
        [&length.to_le_bytes()[..], &[kind], &rest].concat()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        cases: 3000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_stream_breaks_the_decoder(step in 0..9u8, stream in vec(frame(), 1..5)) {
        frames::check(&[vec![step], stream.concat()].concat());
    }
}
