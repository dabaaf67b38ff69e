//! The fuzz targets, on seeded mutations of their seeds. libFuzzer searches much further; this
//! keeps the targets working, and what they once found fixed.

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

/// The variable `FUZZ_MUTANTS` asks for another number.
const MUTANTS_PER_SEED: usize = 150;
const FRAGMENTS: [&str; 12] = [
    "\0",
    "\r",
    "\n",
    "é",
    "\u{202E}",
    "\u{FEFF}",
    "(",
    "}",
    "\"",
    "\\",
    "-1",
    "99999999999999999999",
];

fn mutate(seed: &[u8], below: &mut impl FnMut(usize) -> usize) -> Vec<u8> {
    let name = seed.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    let mut body = seed[name..].to_vec();
    for _ in 0..=below(4) {
        let start = below(body.len() + 1);
        let end = body.len().min(start + below(12));
        let from = below(body.len() + 1);
        let replacement = match below(4) {
            0 => Vec::new(),
            1 => FRAGMENTS[below(FRAGMENTS.len())].into(),
            2 => vec![below(256).to_le_bytes()[0]],
            _ => body[from..body.len().min(from + below(30))].to_vec(),
        };
        body.splice(start..end, replacement);
    }
    [&seed[..name], &body].concat()
}

#[test]
fn no_mutant_breaks_a_decoder_or_a_lowering() {
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds")).unwrap();
    let seeds: Vec<_> = seeds
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
        .collect();
    assert!(seeds.len() > 11);
    let count = std::env::var("FUZZ_MUTANTS").map_or(MUTANTS_PER_SEED, |it| it.parse().unwrap());
    let run = move || {
        for seed in seeds {
            let mut state = 5_usize;
            let mut below = |bound: usize| {
                state = state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1);
                (state >> 33) % bound
            };
            let mutants = (0..count).map(|_| mutate(&seed, &mut below));
            for input in mutants.chain([seed.clone()]) {
                let outcome = std::panic::catch_unwind(|| {
                    targets::decode(&input);
                    targets::lower(&input);
                    targets::settings(&input);
                });
                assert!(outcome.is_ok(), "on the input {}", input.escape_ascii());
            }
        }
    };
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(run);
    thread.unwrap().join().unwrap();
}
