//! One page that needs nothing else: no script, no font, no request.

use tc_events::{Output, Result, Usage, text::printable};

use crate::{
    entry::{Entry, Style, entries},
    timeline::{Span, Timeline, Work},
    transcript::Transcript,
};

const STYLE: &str = include_str!("page.css");

/// A detail that is longer than this starts folded.
const SHORT_DETAIL: usize = 400;

pub fn write(transcript: &Transcript, out: &mut Output) -> Result<()> {
    let mut timeline = Timeline::default();
    transcript.each(|line| {
        timeline.see(line);
        Ok(())
    })?;
    let name = escape(&transcript.name);
    out.copy(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{name}</title>\n<style>\n{STYLE}</style>\n<h1>{name}</h1>"
    ));
    totals(&timeline, out);
    waterfall(&timeline, out);
    out.copy("<h2>Conversation</h2>");
    transcript.each(|line| {
        let seq = line.stamp.seq.unwrap_or(0);
        out.bytes(format!("<a id=\"e{seq}\"></a>").as_bytes());
        entries(line.event).iter().for_each(|entry| out.copy(article(entry, seq)));
        Ok(())
    })?;
    out.copy("</html>");
    Ok(())
}

fn totals(timeline: &Timeline, out: &mut Output) {
    let began = timeline.began.map(|at| at.strftime("%Y-%m-%d %H:%M:%S UTC · ").to_string());
    let end =
        timeline.done.as_ref().map_or("unfinished".into(), |done| format!("exit {}", done.exit));
    out.copy(format!("<p class=\"faint\">{}{end}</p>\n<dl>", began.unwrap_or_default()));
    let total = timeline.total();
    for (name, value) in [
        ("Model time", duration(timeline.seconds(Work::Model))),
        ("Tool time", duration(timeline.seconds(Work::Tool))),
        ("Lost to failures", duration(timeline.seconds(Work::Failure))),
        ("Tokens in", total.prompt().to_string()),
        ("From the cache", total.cache_read.to_string()),
        ("Tokens out", total.output.to_string()),
        ("Cost", money(&total)),
    ] {
        out.copy(format!("<div><dt>{name}</dt><dd>{value}</dd></div>"));
    }
    out.copy("</dl>");
}

fn waterfall(timeline: &Timeline, out: &mut Output) {
    out.copy(
        "<h2>Timeline</h2>\n<div class=\"scroll\"><table>\n\
         <tr><th>Step<th class=\"track\"><th>Time<th>In<th>Out<th>Cost",
    );
    let whole = timeline.spans.iter().map(|span| span.seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let mut elapsed = 0.0;
    for Span { work, label, seconds, seq, usage } in &timeline.spans {
        let class = match work {
            Work::Model => "model",
            Work::Tool => "tool",
            Work::Failure => "failure",
        };
        let (left, width) = (100.0 * elapsed / whole, 100.0 * seconds / whole);
        let used = usage.as_ref().map_or("<td><td><td>".into(), |usage| {
            format!("<td>{}<td>{}<td>{}", usage.prompt(), usage.output, money(usage))
        });
        out.copy(format!(
            "<tr><td><a href=\"#e{seq}\">{}</a>\
             <td class=\"track\"><i class=\"{class}\" style=\"margin-left:{left:.2}%;width:{width:.2}%\"></i>\
             <td>{}{used}",
            escape(label),
            duration(*seconds)
        ));
        elapsed += seconds;
    }
    out.copy("</table></div>");
}

fn article(Entry { style, title, body }: &Entry, seq: u64) -> String {
    let (class, is_open) = match style {
        Style::User => ("user", true),
        Style::Answer => ("answer", true),
        Style::Detail => ("detail", body.len() <= SHORT_DETAIL),
        Style::Trouble => ("trouble", true),
    };
    format!(
        "<details class=\"{class}\"{}><summary>{} <span class=\"faint\">#{seq}</span></summary><pre>\n{}</pre></details>",
        if is_open { " open" } else { "" },
        escape(title),
        escape(body)
    )
}

fn money(usage: &Usage) -> String {
    usage.cost.map_or("unknown".into(), |cost| format!("${cost:.4}"))
}

fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1000.0) } else { format!("{seconds:.1} s") }
}

/// For an element's text. Nothing from a transcript goes into an attribute.
fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
