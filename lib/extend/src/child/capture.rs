//! The start and the end of a stream, in bounded memory.

/// What a program printed on one stream.
#[derive(Debug, Default)]
pub struct Captured {
    half: usize,
    head: Vec<u8>,
    /// It grows to twice its share before it is trimmed, so that each byte is moved once.
    tail: Vec<u8>,
    total: u64,
}

impl Captured {
    pub(super) fn new(cap: usize) -> Self {
        Self { half: cap.div_ceil(2), ..Self::default() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() / 2 > self.half {
            self.tail.drain(..self.tail.len() - self.half);
        }
    }

    /// Whether some of the middle was left out.
    pub fn is_cut(&self) -> bool {
        self.total.div_ceil(2) > self.half as u64
    }

    /// The bytes that were kept, which are all of them unless it is cut.
    pub fn into_bytes(self) -> Vec<u8> {
        [self.head, self.tail].concat()
    }

    /// As text, cut between characters, with a mark where bytes were left out.
    pub fn text(&self) -> String {
        if !self.is_cut() {
            return tc_config::input::decode([&self.head[..], &self.tail].concat());
        }
        let torn = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let head = &self.head[..self.head.len() - torn];
        let tail = &self.tail[self.tail.len() - self.half..];
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        let tail = &tail[tail.iter().take(3).take_while(is_continuation).count()..];
        // Half of a token would not be redacted.
        let head = &head[..head.len() - torn_word(head.iter().rev())];
        let tail = &tail[torn_word(tail.iter())..];
        let left_out = self.total - (head.len() + tail.len()) as u64;
        let mark = format!("\n[... {left_out} bytes left out ...]\n");
        tc_config::input::decode([head, mark.as_bytes(), tail].concat())
    }
}

/// How many of the bytes beside a cut are part of one word, unless it is too long for a token.
fn torn_word<'a>(from_cut: impl Iterator<Item = &'a u8>) -> usize {
    from_cut.take(256).position(|byte| !is_token_byte(*byte)).unwrap_or(0)
}

/// Whether `byte` may be part of a key or a token.
pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}
