#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| glovebox_fuzz::decode(data));
