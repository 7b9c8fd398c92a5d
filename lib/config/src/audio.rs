//! The kinds of recording that can be spoken or transcribed.

/// The usual extension of a recording, by its first bytes. A file's name may lie.
pub fn extension(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => "wav",
        [b'O', b'g', b'g', b'S', 0, ..] => "ogg",
        [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => "flac",
        // The second byte of a frame names layer 3, which the UTF-16 byte order mark does not.
        [b'I', b'D', b'3', 2..=4, ..] | [0xff, 0xe2 | 0xe3 | 0xf2 | 0xf3 | 0xfa | 0xfb, ..] => {
            "mp3"
        }
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "webm",
        // HEIC and AVIF images come in the same box, under other brands.
        [0, 0, _, _, b'f', b't', b'y', b'p', a, b, c, ..]
            if [b"M4A", b"mp4", b"iso", b"das", b"3gp"].contains(&&[*a, *b, *c]) =>
        {
            "m4a"
        }
        _ => return None,
    })
}
