//! Seeded damage, for tests that no input makes a program panic.

/// The sample with a few of its parts cut out, repeated, or replaced by troublesome ones.
pub fn mutate(sample: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let pieces: [&[u8]; 10] = [
        b"\"",
        b",",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"{{",
        b"-",
        b"9999999999999999",
    ];
    let mut bytes = sample.as_bytes().to_vec();
    for _ in 0..random.usize(1..6) {
        let at = random.usize(..=bytes.len());
        let part = at..bytes.len().min(at + random.usize(..4));
        let new = match random.bool() {
            true => pieces[random.usize(..pieces.len())].to_vec(),
            false => bytes[part.clone()].repeat(random.usize(..3)),
        };
        bytes.splice(part, new);
    }
    bytes
}
