//! Every style. They use the terminal's own palette and set no background, and leave out black,
//! white, yellow and blue, each of which is hard to read on either light or dark.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = PLAIN.dimmed();
pub const ACCENT: Style = AnsiColor::Magenta.on_default();
pub const CODE: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// What a layout must know of the screen.
#[derive(Clone, Copy)]
pub struct Look {
    /// In columns.
    pub width: usize,
    /// Without styles, Markdown keeps the marks that they would have stood for.
    pub styled: bool,
}
