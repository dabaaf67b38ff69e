//! The checksums that some providers build into their tokens.

/// GitHub and npm: after the prefix, 30 random characters and their CRC-32 in base 62.
pub(super) fn crc32_base62(token: &str) -> bool {
    const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let (random, checksum) = token[4..].split_at(30);
    let value = checksum.bytes().fold(0, |value, digit| {
        value * 62 + DIGITS.iter().take_while(|it| **it != digit).count() as u64
    });
    value == u64::from(crc32fast::hash(random.as_bytes()))
}

/// Grafana: the CRC-32 of everything before the last `_`, low byte first, in hex.
pub(super) fn crc32_hex(token: &str) -> bool {
    token.rsplit_once('_').is_some_and(|(key, checksum)| {
        u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(key.as_bytes()).swap_bytes())
    })
}

/// age: Bech32, as BIP 173 defines it.
pub(super) fn bech32(token: &str) -> bool {
    const DIGITS: &[u8] = b"qpzry9x8gf2tvdw0s3jn54khce6mua7l";
    const GENERATOR: [u32; 5] = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
    let token = token.to_ascii_lowercase();
    let Some((name, data)) = token.rsplit_once('1') else {
        return false;
    };
    let digit = |byte| glovebox_source::narrow(DIGITS.iter().take_while(|it| **it != byte).count());
    let values = (name.bytes().map(|byte| u32::from(byte >> 5)))
        .chain([0])
        .chain(name.bytes().map(|byte| u32::from(byte & 31)))
        .chain(data.bytes().map(digit));
    let remainder = values.fold(1, |state: u32, value| {
        let bits = (0..5).filter(|bit| (state >> (25 + bit)) & 1 == 1);
        bits.fold(((state & 0x1ff_ffff) << 5) ^ value, |next, bit| {
            next ^ GENERATOR[bit]
        })
    });
    remainder == 1
}
