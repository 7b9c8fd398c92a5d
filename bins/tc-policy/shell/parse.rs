//! Finds the simple commands of a script, and notes whatever else it holds.

use tree_sitter::{Node, Parser};

use super::{Command, Script, UNKNOWN};

/// Linux passes no longer argument to `bash -c`.
const LONGEST: usize = 128 << 10;

/// Redirections that write no file and read none.
const HARMLESS: [&str; 9] = [
    ">/dev/null",
    "1>/dev/null",
    "2>/dev/null",
    "&>/dev/null",
    "</dev/null",
    "2>&1",
    "1>&2",
    ">&2",
    ">>/dev/null",
];

impl Script {
    pub fn parse(source: &str) -> Self {
        let mut script = Self::default();
        let mut parser = Parser::new();
        let is_ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree = (is_ready && source.len() <= LONGEST).then(|| parser.parse(source, None));
        let Some(tree) = tree.flatten() else {
            script.give_up("too much text");
            return script;
        };
        if tree.root_node().has_error() {
            script.give_up("syntax that does not parse");
        }
        // The parser takes more for white space than bash does.
        if source.contains(|c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c))
        {
            script.give_up("control characters");
        }
        // A list, and not recursion: the model chooses how deeply a script nests.
        let mut nodes = vec![tree.root_node()];
        while let Some(node) = nodes.pop() {
            script.visit(node, source);
            nodes.extend(children(node).into_iter().rev());
        }
        if script.commands.is_empty() {
            script.doubt.get_or_insert("no program");
        }
        script
    }

    fn give_up(&mut self, doubt: &'static str) {
        self.is_murky = true;
        self.doubt.get_or_insert(doubt);
    }

    fn visit(&mut self, node: Node, source: &str) {
        let text = &source[node.byte_range()];
        let count = |field| node.children_by_field_name(field, &mut node.walk()).count();
        let doubt = match node.kind() {
            "command" => return self.add_command(node, source),
            // In `git >log push`, the parser gives the command's words to the redirection.
            "file_redirect" if count("destination") > 1 => return self.give_up("a redirection"),
            "heredoc_redirect" if count("argument") > 0 => return self.give_up("a redirection"),
            // The parser does not look for backquotes in a here-document, nor for nested ones.
            "heredoc_body" | "expansion" if text.contains('`') => {
                return self.give_up("backquotes");
            }
            "command_substitution" if text.contains("\\`") => return self.give_up("backquotes"),
            "file_redirect" if HARMLESS.contains(&text.replace(' ', "").as_str()) => return,
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => "a redirection",
            "program" | "list" | "pipeline" | "redirected_statement" => {
                return self.check_gaps(node, source);
            }
            "command_name" | "word" | "number" | "raw_string" | "string" | "string_content"
            | "concatenation" | "file_descriptor" => return,
            "command_substitution" | "process_substitution" => "a substitution",
            "simple_expansion" | "expansion" | "variable_assignment" => "a variable",
            "&" => "a background job",
            _ if !node.is_named() => return,
            _ => "more than lists and pipelines",
        };
        self.doubt.get_or_insert(doubt);
    }

    fn add_command(&mut self, node: Node, source: &str) {
        self.check_gaps(node, source);
        let name = node.child_by_field_name("name").and_then(|name| name.child(0));
        let mut cursor = node.walk();
        let nodes = name.into_iter().chain(node.children_by_field_name("argument", &mut cursor));
        let words: Vec<String> = nodes.map(|node| word(node, source)).collect();
        if words.first().is_none_or(|program| program.contains(UNKNOWN)) {
            self.doubt.get_or_insert("a program that is named as it runs");
        }
        self.commands.push(Command { words });
    }

    /// Makes sure that the parser split the text where bash will, and passed over none of it.
    fn check_gaps(&mut self, node: Node, source: &str) {
        let is_command = matches!(node.kind(), "command" | "redirected_statement");
        for pair in children(node).windows(2) {
            let gap = source.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or("?");
            let joined = gap.replace("\\\n", "");
            let is_blank = joined.chars().all(|c| " \t".contains(c) || c == '\n' && !is_command);
            let must_part = is_command && !pair[1].kind().ends_with("_redirect");
            let is_glued = joined.is_empty() && (must_part || pair[1].kind() == "comment");
            if !is_blank || is_glued {
                self.give_up("words that could be split in two ways");
            }
        }
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// A word without its quotes. From the first thing that the shell expands, it is [`UNKNOWN`].
fn word(node: Node, source: &str) -> String {
    let parts = if node.kind() == "concatenation" { children(node) } else { vec![node] };
    let mut word = String::new();
    for part in parts {
        let text = &source[part.byte_range()];
        let is_plain = |inner: &Node| matches!(inner.kind(), "string_content" | "\"");
        let known = match part.kind() {
            "word" => text.split(['*', '?', '[', '{', '~']).next().unwrap_or_default(),
            "number" | "string" if children(part).iter().all(is_plain) => text,
            "raw_string" => text,
            _ => "",
        };
        let unquoted = shlex::split(known).filter(|words| words.len() == 1);
        word.extend(unquoted.iter().flatten().map(String::as_str));
        if known != text || unquoted.is_none() {
            word.push(UNKNOWN);
            break;
        }
    }
    word
}
