//! The words of a response, which come first as deltas and then again as whole blocks.

use tc_events::Result;

use crate::{
    line::Line,
    markdown::Markdown,
    screen::{Device, Screen},
    theme::DIM,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Answer,
    Thinking,
}

#[derive(Default)]
pub struct Reply {
    open: Option<(Voice, Markdown)>,
    /// By voice, the bytes of deltas that no block has repeated yet.
    ahead: [usize; 2],
    /// Deltas kept from a file, which could not give them back if they were discarded.
    held: Vec<(Voice, String)>,
}

impl Reply {
    pub fn delta(&mut self, voice: Voice, text: String, screen: &mut Screen) {
        if self.ahead == [0, 0] {
            self.close(screen);
            screen.mark();
        }
        self.ahead[voice as usize] += text.len();
        match self.held.last_mut() {
            _ if screen.device != Device::File => self.write(voice, &text, screen),
            Some((last, held)) if *last == voice => held.push_str(&text),
            _ => self.held.push((voice, text)),
        }
    }

    /// Draws a whole block, unless its deltas have been drawn.
    pub fn block(&mut self, voice: Voice, text: &str, screen: &mut Screen) {
        self.release(screen);
        match &mut self.ahead[voice as usize] {
            0 => self.write(voice, text, screen),
            ahead => *ahead = ahead.saturating_sub(text.len()),
        }
    }

    /// Discards the deltas so far, or says so if they cannot be taken back.
    pub fn reset(&mut self, screen: &mut Screen) -> Result<()> {
        self.held.clear();
        let has_drawn = std::mem::take(&mut self.ahead) != [0, 0] && screen.device != Device::File;
        if has_drawn {
            self.open = None;
            if !screen.erase_to_mark()? {
                screen.gap();
                screen.print(Line::new("(the reply above broke off, and starts again)", DIM));
                screen.gap();
            }
        }
        Ok(())
    }

    /// Prints all that is open, as something else is about to be drawn.
    pub fn close(&mut self, screen: &mut Screen) {
        self.release(screen);
        self.end_block(screen);
    }

    /// As [`Reply::close`], when no block is left to come.
    pub fn end(&mut self, screen: &mut Screen) {
        self.close(screen);
        self.ahead = [0, 0];
    }

    /// How what is still open would look if it ended here.
    pub fn preview(&self, screen: &Screen) -> Vec<Line> {
        self.open.as_ref().map(|(_, markdown)| markdown.preview(screen.look)).unwrap_or_default()
    }

    fn release(&mut self, screen: &mut Screen) {
        for (voice, text) in std::mem::take(&mut self.held) {
            self.write(voice, &text, screen);
        }
    }

    fn write(&mut self, voice: Voice, text: &str, screen: &mut Screen) {
        if text.is_empty() {
            return;
        }
        if self.open.as_ref().is_none_or(|(open, _)| *open != voice) {
            self.end_block(screen);
            screen.gap();
            let markdown = match voice {
                Voice::Answer => Markdown::default(),
                Voice::Thinking => Markdown::aside(),
            };
            self.open = Some((voice, markdown));
        }
        if voice == Voice::Answer && screen.device != Device::Terminal {
            screen.print_plain(text);
        } else if let Some((_, markdown)) = &mut self.open {
            markdown.push(text, screen.look).into_iter().for_each(|line| screen.print(line));
        }
    }

    fn end_block(&mut self, screen: &mut Screen) {
        if let Some((_, markdown)) = self.open.take() {
            markdown.finish(screen.look).into_iter().for_each(|line| screen.print(line));
            screen.gap();
        }
    }
}
